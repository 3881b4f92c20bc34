package org.demarcate;

import ij.IJ;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BiFunction;
import java.util.function.UnaryOperator;

/** The way to Python: the process that this JVM runs in if it has offered, or else a worker. */
public final class Bridge {
    private static final ReentrantLock TURN = new ReentrantLock(true);
    private static volatile BiFunction<byte[], UnaryOperator<byte[]>, byte[]> inProcess;
    private static Worker worker;

    private Bridge() {}

    /** Sends every later request to {@code handler}, with the host that answers its calls. */
    public static void serve(BiFunction<byte[], UnaryOperator<byte[]>, byte[]> handler) {
        inProcess = handler;
    }

    /** Sends a request, lets {@code host} answer Python's calls, and returns the last message. */
    static Message converse(Message request, Host host) {
        Recording.hold(host.isRecorded());
        try {
            return converseInTurn(request, host);
        } catch (InterruptedException interruption) {
            Thread.currentThread().interrupt();
            return cancelled();
        } finally {
            Recording.release(host.isRecorded());
            IJ.showProgress(1.0);
        }
    }

    /** Throws unless the request is done. */
    static void complete(Message request, Host host) {
        Message reply = converse(request, host);
        if (!reply.text("end").equals("done")) throw new Failure(reply.text("line"));
    }

    /** For a click, whose failure goes to the status bar. Returns whether it was done. */
    static boolean quietly(Message request, Host host) {
        try {
            complete(request, host);
            return true;
        } catch (Failure failure) {
            IJ.showStatus("Demarcate: " + failure.getMessage());
            return false;
        }
    }

    static Message cancelled() {
        return new Message("end", "cancelled", "line", "The command was cancelled.");
    }

    private static Message converseInTurn(Message request, Host host) throws InterruptedException {
        while (!TURN.tryLock(100, TimeUnit.MILLISECONDS)) {
            if (host.isCancelled()) return cancelled();
        }
        try {
            if (inProcess != null) return Message.decode(inProcess.apply(request.encode(), host));
            if (worker == null || !worker.isAlive()) worker = new Worker();
            return worker.converse(request, host);
        } finally {
            TURN.unlock();
        }
    }
}
