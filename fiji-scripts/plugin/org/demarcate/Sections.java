package org.demarcate;

import ij.ImageListener;
import ij.ImagePlus;
import ij.Prefs;
import ij.WindowManager;
import ij.gui.ImageCanvas;
import ij.gui.Overlay;
import ij.gui.Roi;
import ij.plugin.Orthogonal_Views;
import ij.process.ImageProcessor;
import java.awt.Color;
import java.awt.Graphics;
import java.awt.Graphics2D;
import java.awt.Rectangle;
import java.awt.geom.AffineTransform;
import java.awt.geom.Area;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The objects' outlines in one of ImageJ's orthogonal views. It is a single ROI that works out
 * what to draw when it is drawn, because ImageJ edits that overlay on a thread of its own.
 */
final class Sections extends Roi {
    /** A view's title names its plane, and the row or column that it cuts through. */
    private static final Pattern TITLE = Pattern.compile("(XZ|YZ|ZY) (\\d+)");
    private static boolean watching;

    /** Not the ROI's own image, which is a copy while the view is flattened. */
    private final transient ImagePlus view;

    private Sections(ImagePlus view) {
        super(0, 0, 1, 1);
        this.view = view;
    }

    /** From now on, orthogonal views get the outlines. */
    static synchronized void watch() {
        if (watching) return;
        watching = true;
        ImagePlus.addImageListener(new ImageListener() {
            @Override
            public void imageOpened(ImagePlus image) {
                addTo(image);
            }

            @Override
            public void imageUpdated(ImagePlus image) {
                addTo(image);
            }

            @Override
            public void imageClosed(ImagePlus image) {}
        });
    }

    /** After a change to an image's objects. */
    static void redraw(ImagePlus changed) {
        if (changed != Orthogonal_Views.getImage()) return;
        for (int id : WindowManager.getIDList()) addTo(WindowManager.getImage(id));
    }

    private static void addTo(ImagePlus view) {
        if (view == null || view == Orthogonal_Views.getImage() || !Orthogonal_Views.isOrthoViewsImage(view)) return;
        if (view.getOverlay() == null) view.setOverlay(new Overlay());
        Overlay overlay = view.getOverlay();
        if (Arrays.stream(overlay.toArray()).noneMatch(roi -> roi instanceof Sections)) overlay.add(new Sections(view));
        view.draw();
    }

    @Override
    public void draw(Graphics graphics) {
        ImagePlus stack = Orthogonal_Views.getImage();
        ImageCanvas canvas = ic; // ImageJ's thread may clear the field at any time
        Matcher title = TITLE.matcher(view.getTitle());
        if (stack == null || stack.getOverlay() == null || stack.getHideOverlay() || canvas == null || !title.matches()) return;
        boolean alongX = title.group(1).equals("XZ");
        Map<String, Area> sections = new HashMap<>();
        Map<String, Color> colours = new HashMap<>();
        for (Roi roi : stack.getOverlay().toArray()) {
            String id = roi.getProperty("demarcate") == null ? null : roi.getProperty("id");
            int slice = id == null ? 0 : sliceOf(roi, stack);
            Area cut = slice > 0 ? cut(roi, alongX, Integer.parseInt(title.group(2)), slice - 1) : null;
            if (cut == null) continue;
            sections.computeIfAbsent(id, key -> new Area()).add(cut);
            colours.put(id, roi.getStrokeColor());
        }
        AffineTransform toScreen = toScreen(canvas, title.group(1).equals("YZ"), stack);
        Graphics2D pen = (Graphics2D) graphics.create();
        pen.setStroke(onePixelWide);
        sections.forEach((id, section) -> {
            pen.setColor(colours.get(id));
            pen.draw(toScreen.createTransformedShape(section));
        });
        pen.dispose();
    }

    /** From 1, or 0 for a ROI of another frame or channel. */
    private static int sliceOf(Roi roi, ImagePlus stack) {
        if (!roi.hasHyperStackPosition()) return roi.getPosition();
        boolean inFrame = roi.getTPosition() == 0 || roi.getTPosition() == stack.getT();
        boolean inChannel = roi.getCPosition() == 0 || roi.getCPosition() == stack.getC();
        return inFrame && inChannel ? roi.getZPosition() : 0;
    }

    /** The ROI's pixels on one row or column, laid along x at the height {@code z}, or null. */
    private static Area cut(Roi roi, boolean alongX, int line, int z) {
        Rectangle box = roi.getBounds();
        int across = line - (alongX ? box.y : box.x);
        if (across < 0 || across >= (alongX ? box.height : box.width)) return null;
        ImageProcessor mask = roi.getMask();
        int length = alongX ? box.width : box.height;
        Area runs = new Area();
        for (int start = 0, end = 0; start < length; start = ++end) {
            while (end < length && (mask == null || (alongX ? mask.get(end, across) : mask.get(across, end)) != 0)) end++;
            if (end > start) runs.add(new Area(new Rectangle((alongX ? box.x : box.y) + start, z, end - start, 1)));
        }
        return runs;
    }

    private AffineTransform toScreen(ImageCanvas canvas, boolean zRunsRight, ImagePlus stack) {
        AffineTransform transform = AffineTransform.getScaleInstance(canvas.getMagnification(), canvas.getMagnification());
        transform.translate(-canvas.getSrcRect().x, -canvas.getSrcRect().y);
        double slices = stack.isHyperStack() ? stack.getNSlices() : stack.getStackSize();
        if (zRunsRight) transform.concatenate(new AffineTransform(0, 1, view.getWidth() / slices, 0, 0, 0));
        else if (Prefs.flipXZ) transform.concatenate(new AffineTransform(1, 0, 0, -view.getHeight() / slices, 0, view.getHeight()));
        else transform.scale(1, view.getHeight() / slices);
        return transform;
    }
}
