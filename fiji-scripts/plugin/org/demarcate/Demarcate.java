package org.demarcate;

import ij.IJ;
import ij.ImagePlus;
import ij.WindowManager;
import ij.gui.Overlay;
import ij.plugin.PlugIn;
import ij.plugin.frame.Recorder;
import java.util.Map;

/** The one plugin behind every menu entry, and the entry point for scripts. */
public final class Demarcate implements PlugIn {

    /** Runs the menu entry that plugins.config names by {@code entry}. */
    @Override
    public void run(String entry) {
        Caller caller = new Caller();
        Recorder.disableCommandRecording();
        if (caller.isPerson || entry.equals("tool")) Tool.install(entry.equals("tool"));
        if (entry.equals("tool")) return;
        if (IJ.getInstance() != null) Sections.watch();
        Host host = new Host(WindowManager.getCurrentImage(), caller);
        Message request = new Message("request", caller.isPerson ? "menu" : "macro", "entry", entry, "options", caller.options);
        try {
            while (request != null) {
                IJ.resetEscape();
                request = follow(Bridge.converse(request, host), host, caller);
            }
            if (entry.startsWith("correct")) Tool.corrected();
        } catch (Failure failure) {
            caller.fail(failure.getMessage());
        }
    }

    /**
     * Runs a command on an image, and returns the image's overlay. An option that names an image
     * or ROIs also takes an ImagePlus, RoiManager, Overlay, Roi or Roi[].
     *
     * @throws Failure if the command fails or is cancelled
     */
    public static Overlay run(ImagePlus image, String command, Map<String, ?> options) {
        Host host = new Host(image);
        Message values = new Message();
        options.forEach((name, value) -> values.put(name, host.give(name, value)));
        IJ.resetEscape();
        Bridge.complete(new Message("request", "run", "entry", command, "values", values), host);
        return image == null ? null : image.getOverlay();
    }

    /** Acts on the end of a conversation, and returns the request that starts the next, if any. */
    private static Message follow(Message reply, Host host, Caller caller) {
        switch (reply.text("end")) {
            case "ask":
                Message answers = new Form(reply, host.image, caller).ask();
                // The user may have looked at another image meanwhile. ImageJ records the way back.
                boolean isOpen = host.image != null && host.image.getWindow() != null;
                if (answers != null && isOpen && WindowManager.getCurrentImage() != host.image) IJ.selectWindow(host.image.getID());
                return answers;
            case "failed":
                throw new Failure(reply.text("line"));
            case "cancelled":
                IJ.showStatus("Demarcate: " + reply.text("line"));
                caller.stop();
                return null;
            default:
                return null;
        }
    }
}
