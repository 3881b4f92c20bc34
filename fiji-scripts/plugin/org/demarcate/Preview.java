package org.demarcate;

import ij.IJ;
import ij.ImagePlus;
import ij.gui.Overlay;
import ij.gui.Roi;
import java.awt.Component;
import java.awt.EventQueue;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** Runs a command while its dialog is open, and afterwards gives the image its overlay back. */
final class Preview {
    /** The part of a dialog that shows how a preview went. It is called on the event thread. */
    interface Display {
        /** {@code drawn} are the ROIs that were added. */
        void show(String line, Message reply, List<Roi> drawn);
    }

    private final ExecutorService queue = Executors.newSingleThreadExecutor();
    private final ImagePlus image;
    private final Component dialog;
    private final Display display;
    private Host latest;

    // Only the queue's thread uses these.
    private Overlay original;
    private boolean wasHidden;
    private Overlay shown;

    /** {@code image} may be null, for a command that has none. */
    Preview(ImagePlus image, Component dialog, Display display) {
        this.dialog = dialog;
        this.image = image;
        this.display = display;
    }

    /** Replaces the preview by that of {@code request}, or by none for null. What {@code first} changes stays. */
    void show(Message request, Message first) {
        show(request, first, null);
    }

    /** {@code first} is recorded for {@code caller}. */
    synchronized void show(Message request, Message first, Caller caller) {
        if (queue.isShutdown()) return;
        if (latest != null) latest.supersede();
        Host host = new Host(image);
        latest = host;
        IJ.resetEscape();
        queue.execute(() -> {
            restore();
            if (first != null && !succeeds(first, caller)) return;
            say(request == null ? "" : "Working...");
            if (request != null && !host.isCancelled()) run(request, host);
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

    private boolean succeeds(Message request, Caller caller) {
        try {
            Bridge.complete(request, new Host(image, caller));
            return true;
        } catch (Failure failure) {
            say(failure.getMessage());
            return false;
        }
    }

    private void run(Message request, Host host) {
        original = overlay();
        wasHidden = image != null && image.getHideOverlay();
        try {
            Message reply = Bridge.converse(request, host);
            if (reply.text("end").equals("cancelled")) say("");
            else display(reply.text("line"), reply, host.rois.added);
        } catch (Failure failure) {
            say(failure.getMessage());
        } finally {
            IJ.showStatus("");
            shown = overlay() == original ? null : overlay();
        }
    }

    private Overlay overlay() {
        return image == null ? null : image.getOverlay();
    }

    private void restore() {
        if (shown != null && image.getOverlay() == shown) {
            image.setOverlay(original);
            image.setHideOverlay(wasHidden);
        }
        shown = null;
    }

    private void say(String text) {
        display(text, new Message(), Collections.emptyList());
    }

    /**
     * The command's thread may still be laying the dialog out. That takes the tree's lock and then
     * a text's, and setting a text takes them the other way round.
     */
    private void display(String line, Message reply, List<Roi> drawn) {
        EventQueue.invokeLater(() -> {
            synchronized (dialog.getTreeLock()) {
                display.show(line, reply, drawn);
            }
        });
    }
}
