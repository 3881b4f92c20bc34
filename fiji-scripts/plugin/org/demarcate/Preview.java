package org.demarcate;

import ij.IJ;
import ij.ImagePlus;
import ij.gui.Overlay;
import java.awt.EventQueue;
import java.awt.Label;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** Runs a command while its dialog is open, and afterwards gives the image its overlay back. */
final class Preview {
    private final ExecutorService queue = Executors.newSingleThreadExecutor();
    private final ImagePlus image;
    private final Label status;
    private Host latest;

    // Only the queue's thread uses these.
    private Overlay original;
    private boolean wasHidden;
    private Overlay shown;

    Preview(ImagePlus image, Label status) {
        this.image = image;
        this.status = status;
    }

    /** Replaces the preview by that of {@code request}, or by none for null. What {@code first} changes stays. */
    synchronized void show(Message request, Message first) {
        if (queue.isShutdown()) return;
        if (latest != null) latest.supersede();
        Host host = new Host(image);
        latest = host;
        IJ.resetEscape();
        queue.execute(() -> {
            restore();
            if (first != null && !succeeds(first)) return;
            say(request == null ? "" : "Working...");
            if (request != null && !host.isCancelled()) say(run(request, host));
        });
    }

    /** Returns once the image is as it was. */
    void close() {
        synchronized (this) {
            show(null, null);
            queue.shutdown();
        }
        try {
            queue.awaitTermination(Long.MAX_VALUE, TimeUnit.SECONDS);
        } catch (InterruptedException interruption) {
            Thread.currentThread().interrupt();
        }
    }

    private boolean succeeds(Message request) {
        try {
            Message reply = Bridge.converse(request, new Host(image));
            if (reply.text().equals("done")) return true;
            say(reply.text());
        } catch (Failure failure) {
            say(failure.getMessage());
        }
        return false;
    }

    private String run(Message request, Host host) {
        original = image.getOverlay();
        wasHidden = image.getHideOverlay();
        try {
            Message reply = Bridge.converse(request, host);
            return reply.text().equals("cancelled") ? "" : reply.text();
        } catch (Failure failure) {
            return failure.getMessage();
        } finally {
            shown = image.getOverlay() == original ? null : image.getOverlay();
        }
    }

    private void restore() {
        if (shown != null && image.getOverlay() == shown) {
            image.setOverlay(original);
            image.setHideOverlay(wasHidden);
        }
        shown = null;
    }

    private void say(String text) {
        EventQueue.invokeLater(() -> status.setText(text));
    }
}
