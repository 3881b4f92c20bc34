package org.demarcate;

import ij.ImagePlus;
import ij.gui.Overlay;
import ij.gui.Roi;
import ij.macro.Interpreter;
import ij.plugin.frame.RoiManager;
import java.awt.EventQueue;
import java.lang.reflect.InvocationTargetException;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** ROIs in overlays and the ROI Manager. */
final class Rois {
    /** The overlays as Python saw them. The user may edit one while the command runs. */
    private final Map<ImagePlus, Roi[]> listed = new IdentityHashMap<>();
    /** What the last edit of an overlay put there. */
    List<Roi> added = Collections.emptyList();

    /** The ROIs in a holder of any kind, or null if {@code holder} is none. */
    static Roi[] of(Object holder) {
        if (holder instanceof RoiManager) return ((RoiManager) holder).getRoisAsArray();
        if (holder instanceof Overlay) return ((Overlay) holder).toArray();
        if (holder instanceof Roi) return new Roi[] {(Roi) holder};
        return holder instanceof Roi[] ? (Roi[]) holder : null;
    }

    Roi[] listOverlay(ImagePlus image) {
        listed.put(image, of(image.getOverlay()));
        return listed.get(image);
    }

    /** Gives the image a new Overlay object, so that a preview can put the old one back. */
    void editOverlay(ImagePlus image, int[] removed, List<Roi> added) {
        Overlay before = image.getOverlay() == null ? new Overlay() : image.getOverlay();
        Overlay after = before.create();
        // If the user turns labels on, they are the IDs.
        if (before.size() == 0) after.drawNames(true);
        Set<Roi> gone = Collections.newSetFromMap(new IdentityHashMap<>());
        for (int index : removed) gone.add(listed.get(image)[index]);
        for (Roi roi : before.toArray()) {
            if (!gone.contains(roi)) after.add(roi);
        }
        for (Roi roi : added) after.add(roi);
        image.setOverlay(after);
        this.added = added;
        if (image.getWindow() != null) Sections.redraw(image);
    }

    /** The ROI Manager that macros see. Python asks for it only where there is a display. */
    static RoiManager manager(boolean create) {
        RoiManager manager = RoiManager.getInstance();
        if (manager == null && (create || Interpreter.isBatchModeRoiManager())) {
            manager = Interpreter.getBatchModeRoiManager();
        }
        return manager == null && create ? new RoiManager() : manager;
    }

    static void editManager(int[] removed, List<Roi> added) {
        RoiManager manager = manager(true);
        Runnable edit = () -> {
            if (removed.length > 0) {
                Roi[] before = manager.getRoisAsArray();
                for (int index : removed) before[index] = null;
                manager.reset();
                for (Roi roi : before) {
                    if (roi != null) manager.add((ImagePlus) null, roi, -1);
                }
            }
            for (Roi roi : added) manager.add((ImagePlus) null, roi, -1);
            // Unlike add, this redraws "Show All".
            if (manager.getCount() > 0) manager.setRoi(manager.getRoi(0), 0);
        };
        try {
            if (EventQueue.isDispatchThread()) edit.run();
            else EventQueue.invokeAndWait(edit);
        } catch (InterruptedException | InvocationTargetException error) {
            throw new Failure("The ROI Manager could not be changed: " + error.getCause());
        }
    }
}
