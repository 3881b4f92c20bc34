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
        Message call = Message.decode(data);
        call.text();
        return answer(call).encode();
    }

    Message answer(Message call) {
        try {
            Message result = new Message("ok");
            dispatch(call.text(), call, result);
            return result;
        } catch (Failure | IOException failure) {
            return new Message("error", failure.getMessage());
        } catch (OutOfMemoryError error) {
            return new Message("error", "ImageJ is out of memory. Close images, or give it more under Edit > Options.");
        }
    }

    private void dispatch(String verb, Message call, Message result) throws IOException {
        switch (verb) {
            case "about":
                result.add(ImageJ.VERSION, System.getProperty("java.version"), !GraphicsEnvironment.isHeadless());
                result.add(isPerson(), IJ.getLog() != null);
                break;
            case "progress":
                if (!isSilent) {
                    IJ.showStatus("Demarcate: " + call.text());
                    IJ.showProgress(Double.parseDouble(call.text()));
                }
                result.add(isCancelled());
                break;
            case "status": IJ.showStatus("Demarcate: " + call.text()); break;
            case "log": IJ.log("Demarcate: " + call.text()); break;
            case "recall": result.add(Prefs.get("demarcate." + call.text(), "")); break;
            case "remember": Prefs.set("demarcate." + call.text(), call.text()); break;
            case "offer_report": Report.offer(call.text(), call.text(), call.text()); break;
            case "record": if (isRecorded()) Recording.write(call.text(), images.selection); break;
            case "variable": addIfPresent(result, caller == null ? null : caller.variable(call.text())); break;

            case "titles": Images.listTitles(result); break;
            case "find": addIfPresent(result, images.find(call.text())); break;
            case "linked": addIfPresent(result, images.linked(call.integer(), call.text())); break;
            case "describe": images.describe(images.get(call), result); break;
            case "channels": Images.listChannels(images.get(call), result); break;
            case "plane": result.add((Object) Planes.read(images.get(call), call.integer())); break;
            case "set_plane": Planes.write(images.get(call), call.integer(), call.bytes()); break;
            case "paint": Planes.paint(images.get(call), call); break;
            case "set_property": images.get(call).setProp(call.text(), call.text()); break;
            case "corrected": corrected(images.get(call)); break;
            case "select": select(images.get(call), call); break;
            case "show": show(Images.open(call.text(), call.text()), call); break;
            case "close": close(images.get(call)); break;
            case "show_beside":
                Images.showBeside(images.get(call), call.text(), Images.open(call.text(), call.text()));
                break;
            case "redraw": Images.redraw(image, images.get(call), Images.open(call.text(), "")); break;
            case "link": images.get(call).setProperty(call.text(), call.hasMore() ? images.get(call) : null); break;
            case "release": images.release(call.integer()); break;

            case "overlay": rois.listOverlay(images.get(call), result); break;
            case "edit_overlay": rois.editOverlay(images.get(call), call.integers(), Rois.read(call)); break;
            case "given_rois": Rois.write(Rois.of(given.get(call.text())), result); break;
            case "manager": Rois.write(Rois.of(Rois.manager(false)), result); break;
            case "edit_manager": Rois.editManager(call.integers(), Rois.read(call)); break;

            case "results": Results.list(call.text(), call.texts(), result); break;
            case "edit_results": Results.edit(call, image); break;
            case "update_results": Results.update(call); break;
            case "show_table": Results.show(call, image); break;

            case "formats": result.add((Object[]) BioFormats.suffixes()); break;
            case "count_series": result.add(BioFormats.countSeries(call.text())); break;
            case "open_series": result.add(images.keep(BioFormats.open(call.text(), call.integer(), call.flag()))); break;
            default: throw new Failure("This plugin is too old for its Python. " + Installation.REMEDY);
        }
    }

    /** A person's corrections are work, which ImageJ should offer to save before it closes them. */
    private void corrected(ImagePlus corrected) {
        corrected.deleteRoi();
        if (isPerson()) corrected.changes = true;
    }

    private boolean isPerson() {
        return caller != null && caller.isPerson;
    }

    /** At the channel that the call goes on to name, if any. */
    private static void show(ImagePlus image, Message call) {
        image.show();
        Images.awaitFocus(image.getWindow());
        if (call.hasMore()) image.setC(call.integer());
    }

    /** For an image whose corrections have been saved. */
    private static void close(ImagePlus saved) {
        saved.changes = false;
        saved.close();
        WindowManager.setTempCurrentImage(null);
    }

    /** Makes an image the active one, goes to a slice and frame, selects a ROI there, and scrolls to it if it is out of sight. */
    private static void select(ImagePlus image, Message call) {
        image.setPosition(image.getC(), call.integer(), call.integer());
        Roi roi = Rois.read(call).get(0);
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

    private static void addIfPresent(Message result, Object value) {
        if (value != null) result.add(value);
    }
}
