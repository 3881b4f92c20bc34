package org.demarcate;

import ij.IJ;
import java.io.BufferedInputStream;
import java.io.BufferedReader;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** One Python process, spoken to over its standard input and output. */
final class Worker {
    private static final byte[] ENDED = new byte[0];
    private static final int POLL_MILLISECONDS = 100;
    /** How many polls a silent worker gets after Esc before it is killed. */
    private static final int PATIENCE = 20;

    private final BlockingQueue<byte[]> output = new LinkedBlockingQueue<>();
    private Process process;
    private DataOutputStream input;
    private Thread complaints;
    private String remedy = Installation.REMEDY;
    private volatile String lastComplaint = "";
    private boolean greeted;
    private boolean killed;

    /** Returns false if the user declines or cancels the set-up that a packaged jar needs first. */
    private boolean start(Host host) throws InterruptedException {
        Path jar = Installation.jar();
        ProcessBuilder python;
        if (Installation.fact("python") != null) {
            python = python(Installation.usable(Installation.fact("python")), Installation.fact("flags"));
        } else {
            Setup setup = new Setup(jar);
            if (!setup.ensure(host::isEscaped)) return false;
            remedy = setup.remedy();
            python = python(setup.python(), "-I");
        }
        IJ.showStatus("Demarcate: starting Python...");
        try {
            process = python.start();
        } catch (IOException error) {
            throw new Failure("Demarcate's Python does not start (" + error.getMessage() + "). " + remedy);
        }
        input = new DataOutputStream(process.getOutputStream());
        background(this::readMessages);
        complaints = background(this::readComplaints);
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroy));
        return true;
    }

    /** With {@code flags}, neither ImageJ's variables nor its folder decide what Python imports. */
    private ProcessBuilder python(Path program, String flags) {
        if (!Files.isRegularFile(program)) {
            throw new Failure("Demarcate's Python is missing from " + program + ". " + remedy);
        }
        return new ProcessBuilder(program.toString(), flags, "-X", "utf8", "-m", "demarcate.imagej.worker");
    }

    boolean isAlive() {
        return !killed && process != null && process.isAlive();
    }

    /** A conversation that breaks off kills the worker, which could not follow the next one. */
    Message converse(Message request, Host host) throws InterruptedException {
        if (process == null && !start(host)) return Bridge.cancelled();
        boolean finished = false;
        try {
            if (!greeted && !greet(host)) return Bridge.cancelled();
            byte[] answer = request.encode();
            while (true) {
                send(answer);
                byte[] data = receive(host);
                if (data == null) return Bridge.cancelled();
                Message message = Message.decode(data);
                finished = message.has("end");
                if (finished) return message;
                answer = host.answer(message).encode();
            }
        } finally {
            killed = !finished;
            if (killed) process.destroyForcibly();
        }
    }

    private boolean greet(Host host) throws InterruptedException {
        byte[] greeting = receive(host);
        if (greeting == null) return false;
        // It is a length and a text in every version, so that any plugin can name a mismatch.
        String version = new String(greeting, Integer.BYTES, greeting.length - Integer.BYTES, StandardCharsets.UTF_8);
        if (!version.equals(Installation.version())) {
            throw new Failure("This plugin is Demarcate " + Installation.version() + ", but its Python has Demarcate "
                    + version + ". " + remedy);
        }
        greeted = true;
        return true;
    }

    private void send(byte[] data) throws InterruptedException {
        try {
            input.writeInt(data.length);
            input.write(data);
            input.flush();
        } catch (IOException closed) {
            throw crash();
        }
    }

    /** The next message, or null if the user has cancelled and the worker does not notice. */
    private byte[] receive(Host host) throws InterruptedException {
        for (int ignored = 0; ignored < PATIENCE; ignored += host.isEscaped() ? 1 : 0) {
            byte[] data = output.poll(POLL_MILLISECONDS, TimeUnit.MILLISECONDS);
            if (data == ENDED) throw crash();
            if (data != null) return data;
        }
        return null;
    }

    private Failure crash() throws InterruptedException {
        complaints.join(1000);
        String said = lastComplaint.isEmpty() ? "" : " (" + lastComplaint + ")";
        if (!greeted) return new Failure("Demarcate's Python does not start" + said + ". " + remedy);
        return new Failure("Demarcate's Python stopped in the middle of the command" + said
                + ". It was killed or ran out of memory. The next command starts a new one.");
    }

    private void readMessages() {
        try (DataInputStream stream = new DataInputStream(new BufferedInputStream(process.getInputStream()))) {
            // Whatever a start-up script prints comes before the worker's first byte, a zero.
            for (int next = stream.read(); next > 0; ) next = stream.read();
            while (true) {
                byte[] data = new byte[stream.readInt()];
                stream.readFully(data);
                output.add(data);
            }
        } catch (IOException | OutOfMemoryError ended) {
            output.add(ENDED);
        }
    }

    private void readComplaints() {
        try (BufferedReader lines =
                new BufferedReader(new InputStreamReader(process.getErrorStream(), StandardCharsets.UTF_8))) {
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                if (!line.trim().isEmpty()) lastComplaint = line.trim();
                if (IJ.debugMode) IJ.log("Demarcate: " + line);
            }
        } catch (IOException closed) {
            // The process has ended, which readMessages reports.
        }
    }

    private static Thread background(Runnable job) {
        Thread thread = new Thread(job, "Demarcate worker");
        thread.setDaemon(true);
        thread.start();
        return thread;
    }
}
