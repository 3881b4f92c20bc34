package org.demarcate;

import ij.IJ;
import ij.ImageJ;
import ij.ImagePlus;
import ij.Prefs;
import ij.WindowManager;
import ij.gui.ImageCanvas;
import ij.gui.Roi;
import java.awt.GraphicsEnvironment;
import java.awt.Rectangle;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.function.UnaryOperator;

/** Answers Python's calls during one command. The other side is demarcate/imagej/host.py. */
public final class Host implements UnaryOperator<byte[]> {
    /** The image that the command works on, or null. */
    final ImagePlus image;
    final Rois rois = new Rois();
    final Images images;
    /** For work that nobody has asked for, which leaves the status bar alone. */
    boolean isSilent;

    private final Caller caller;
    private final Map<String, Object> given = new HashMap<>();
    private volatile boolean superseded;

    /** For a call that is not recorded. */
    public Host(ImagePlus image) {
        this(image, null);
    }

    Host(ImagePlus image, Caller caller) {
        this.image = image;
        this.caller = caller;
        images = new Images(image, given);
    }

    /** The text of an option. Images and ROIs are kept, under the text that is returned. */
    public String give(String option, Object value) {
        if (!(value instanceof ImagePlus) && Rois.of(value) == null) return value == null ? "" : value.toString();
        String name = "<" + option + ">";
        given.put(name, value);
        return name;
    }

    /** Cancels the command at its next report, as a preview is when the options change. */
    void supersede() {
        superseded = true;
    }

    boolean isRecorded() {
        return caller != null && caller.recording;
    }

    boolean isEscaped() {
        return IJ.escapePressed();
    }

    boolean isCancelled() {
        return superseded || isEscaped();
    }

    @Override
    public byte[] apply(byte[] data) {
        return answer(Message.decode(data)).encode();
    }

    Message answer(Message call) {
        try {
            return new Message("value", dispatch(call, images.get(call, "image")));
        } catch (Failure | IOException failure) {
            return new Message("error", String.valueOf(failure.getMessage()));
        } catch (OutOfMemoryError error) {
            return new Message("error", "ImageJ is out of memory. Close images, or give it more under Edit > Options.");
        }
    }

    /** {@code subject} is the image that the call names, if any. */
    private Object dispatch(Message call, ImagePlus subject) throws IOException {
        switch (call.text("call")) {
            case "about":
                return new Message("imagej", ImageJ.VERSION, "java", System.getProperty("java.version"),
                        "has_display", !GraphicsEnvironment.isHeadless(), "is_person", isPerson(), "has_log", IJ.getLog() != null);
            case "progress":
                if (!isSilent) {
                    IJ.showStatus("Demarcate: " + call.text("task"));
                    IJ.showProgress(call.number("fraction"));
                }
                return isCancelled();
            case "status": IJ.showStatus("Demarcate: " + call.text("line")); break;
            case "log": IJ.log("Demarcate: " + call.text("line")); break;
            case "recall": return Prefs.get("demarcate." + call.text("key"), "");
            case "remember": Prefs.set("demarcate." + call.text("key"), call.text("text")); break;
            case "offer_report": Report.offer(call.text("title"), call.text("text"), call.text("path")); break;
            case "record": if (isRecorded()) Recording.write(call.text("arguments"), images.selection); break;
            case "variable": return caller == null ? null : caller.variable(call.text("name"));

            case "titles": return WindowManager.getImageTitles();
            case "find": return images.find(call.text("title"));
            case "linked": return images.keep((ImagePlus) subject.getProperty(call.text("link")));
            case "link": subject.setProperty(call.text("link"), images.get(call, "other")); break;
            case "describe": return images.describe(subject);
            case "plane": return Planes.read(subject, call.integer("index"));
            case "set_plane": Planes.write(subject, call.integer("index"), call.get("pixels")); break;
            case "paint": Planes.paint(subject, call.messages("areas")); break;
            case "set_property": subject.setProp(call.text("key"), call.text("text")); break;
            case "corrected": corrected(subject); break;
            case "select": select(subject, call); break;
            case "show": show(Images.open(call), call); break;
            case "show_beside": Images.showBeside(subject, call.text("link"), Images.open(call)); break;
            case "redraw": Images.redraw(image, subject, Images.open(call)); break;
            case "close": close(subject); break;
            case "release": images.release(call.integer("image")); break;

            case "overlay": return rois.listOverlay(subject);
            case "edit_overlay": rois.editOverlay(subject, call.integers("removed"), call.rois("added")); break;
            case "given_rois": return Rois.of(given.get(call.text("name")));
            case "manager": return Rois.of(Rois.manager(false));
            case "edit_manager": Rois.editManager(call.integers("removed"), call.rois("added")); break;

            case "results": return Results.list(call.text("title"), call.texts("columns"));
            case "edit_results": Results.edit(call, image); break;
            case "update_results": Results.update(call.integers("rows"), call.get("columns")); break;
            case "show_table": Results.show(call, image); break;

            case "formats": return BioFormats.suffixes();
            case "count_series": return BioFormats.countSeries(call.text("path"));
            case "open_series": return images.keep(BioFormats.open(call.text("path"), call.integer("series"), call.flag("virtual")));
            default: throw new Failure("This plugin is too old for its Python. " + Installation.REMEDY);
        }
        return null;
    }

    /** A person's corrections are work, which ImageJ should offer to save before it closes them. */
    private void corrected(ImagePlus corrected) {
        corrected.deleteRoi();
        if (isPerson()) corrected.changes = true;
    }

    private boolean isPerson() {
        return caller != null && caller.isPerson;
    }

    /** At the channel that the call names, if any. */
    private static void show(ImagePlus image, Message call) {
        image.show();
        Images.awaitFocus(image.getWindow());
        if (call.has("channel")) image.setC(call.integer("channel"));
    }

    /** For an image whose corrections have been saved. */
    private static void close(ImagePlus saved) {
        saved.changes = false;
        saved.close();
        WindowManager.setTempCurrentImage(null);
    }

    /** Makes an image the active one, goes to a slice and frame, selects a ROI there, and scrolls to it if it is out of sight. */
    private static void select(ImagePlus image, Message call) {
        image.setPosition(image.getC(), call.integer("slice"), call.integer("frame"));
        Roi roi = call.roi("roi");
        roi.setUnscalableStrokeWidth(4);
        image.setRoi(roi);
        ImageCanvas canvas = image.getCanvas();
        if (canvas != null) WindowManager.setCurrentWindow(image.getWindow());
        if (canvas == null || canvas.getSrcRect().contains(roi.getBounds())) return;
        Rectangle view = new Rectangle(canvas.getSrcRect());
        view.x = Math.max(0, Math.min((int) roi.getBounds().getCenterX() - view.width / 2, image.getWidth() - view.width));
        view.y = Math.max(0, Math.min((int) roi.getBounds().getCenterY() - view.height / 2, image.getHeight() - view.height));
        canvas.getSrcRect().setLocation(view.x, view.y);
        canvas.repaint();
    }
}
