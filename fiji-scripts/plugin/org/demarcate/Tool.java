package org.demarcate;

import ij.Executer;
import ij.IJ;
import ij.ImagePlus;
import ij.WindowManager;
import ij.gui.ImageCanvas;
import ij.gui.PointRoi;
import ij.gui.PolygonRoi;
import ij.gui.Roi;
import ij.gui.Toolbar;
import ij.plugin.tool.PlugInTool;
import java.awt.Component;
import java.awt.KeyboardFocusManager;
import java.awt.Point;
import java.awt.Polygon;
import java.awt.Rectangle;
import java.awt.event.KeyEvent;
import java.awt.event.MouseEvent;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import javax.swing.SwingUtilities;

/** The toolbar's tool. Each gesture is one action of Correct Objects, with the stroke as selection. */
final class Tool extends PlugInTool {
    private static final String NAME = "Demarcate Tool";
    private static final String GESTURES = "Click, circle: add. Line: cut, merge. Alt: delete, erase. Shift: brush";
    /** In pixels of the screen, so that zooming in makes them finer. */
    private static final int CLICK_SLACK = 4, BRUSH = 10;
    /** A stroke is a loop if its ends are nearer to each other than this share of its length. */
    private static final double LOOP_GAP = 0.25;
    private static final int ANSWER_MILLISECONDS = 3000;
    private static Tool instance;

    /** One thread, so that quick gestures keep their order. */
    private final ExecutorService queue = Executors.newSingleThreadExecutor(job -> {
        Thread thread = new Thread(job, "Demarcate gestures");
        thread.setDaemon(true);
        return thread;
    });
    private final AtomicInteger waiting = new AtomicInteger();
    private volatile long answered;
    private volatile boolean justCorrected;
    private Polygon stroke;
    private boolean brushes, erases;

    private Tool() {
        Executer.addCommandListener(this::commandChosen);
        KeyboardFocusManager.getCurrentKeyboardFocusManager().addKeyEventDispatcher(this::keyUsed);
    }

    /** Puts it in the toolbar. Unless it is {@code chosen}, the tool in use stays so. */
    static synchronized void install(boolean chosen) {
        Toolbar toolbar = Toolbar.getInstance();
        if (toolbar == null || (!chosen && toolbar.getToolId(NAME) >= 0)) return;
        if (instance == null) instance = new Tool();
        int before = Toolbar.getToolId();
        Toolbar.addPlugInTool(instance);
        if (chosen) IJ.showStatus(GESTURES);
        else toolbar.setTool(before);
    }

    /** After a correction by key, Undo means that one, whichever tool is in use. */
    static void corrected() {
        if (instance != null) instance.justCorrected = true;
    }

    @Override
    public String getToolName() {
        return NAME;
    }

    @Override
    public String getToolIcon() {
        return "C08cO0199O5699C000L3bc3";
    }

    @Override
    public void mouseEntered(ImagePlus image, MouseEvent event) {
        if (image.getOverlay() != null && waiting.get() == 0) queue.execute(() -> prepare(image));
    }

    @Override
    public void mouseMoved(ImagePlus image, MouseEvent event) {
        if (waiting.get() == 0 && System.currentTimeMillis() - answered > ANSWER_MILLISECONDS) IJ.showStatus(GESTURES);
        event.consume();
    }

    @Override
    public void mousePressed(ImagePlus image, MouseEvent event) {
        event.consume();
        stroke = null;
        if (!SwingUtilities.isLeftMouseButton(event) || Pointers.isLineage(image)) return;
        stroke = new Polygon();
        // Many window managers on Linux keep Alt and the mouse for themselves.
        erases = event.isAltDown() || event.isControlDown();
        brushes = !erases && event.isShiftDown();
        extend(image, event);
        // With no selection, ImageJ would take the release of an Alt-click for itself.
        if (erases) image.setRoi(new Roi(stroke.xpoints[0], stroke.ypoints[0], 1, 1));
    }

    @Override
    public void mouseDragged(ImagePlus image, MouseEvent event) {
        event.consume();
        if (stroke != null && extend(image, event)) image.setRoi(line(image));
    }

    @Override
    public void mouseReleased(ImagePlus image, MouseEvent event) {
        event.consume();
        if (stroke == null) return;
        extend(image, event);
        Rectangle box = stroke.getBounds();
        boolean isClick = Math.max(box.width, box.height) * image.getCanvas().getMagnification() < CLICK_SLACK;
        int x = stroke.xpoints[0], y = stroke.ypoints[0], last = stroke.npoints - 1;
        if (isClick && brushes) {
            int reach = Math.max(brushWidth(image) / 2, 1);
            stroke = new Polygon(new int[] {x, x - reach, x + reach}, new int[] {y, y, y}, 3);
        }
        if (isClick && !brushes) send(image, erases ? "delete" : "add", new PointRoi(x, y));
        else if (brushes || erases) send(image, brushes ? "brush" : "erase", line(image));
        else if (Point.distance(x, y, stroke.xpoints[last], stroke.ypoints[last]) > LOOP_GAP * length()) send(image, "line", line(image));
        else send(image, "add", new PolygonRoi(stroke, Roi.FREEROI));
        stroke = null;
    }

    /** Returns whether the mouse has reached another pixel. */
    private boolean extend(ImagePlus image, MouseEvent event) {
        ImageCanvas canvas = image.getCanvas();
        int x = canvas.offScreenX(event.getX()), y = canvas.offScreenY(event.getY()), last = stroke.npoints - 1;
        if (last >= 0 && stroke.xpoints[last] == x && stroke.ypoints[last] == y) return false;
        stroke.addPoint(x, y);
        return true;
    }

    private double length() {
        double length = 0;
        for (int i = 1; i < stroke.npoints; i++) {
            length += Point.distance(stroke.xpoints[i - 1], stroke.ypoints[i - 1], stroke.xpoints[i], stroke.ypoints[i]);
        }
        return length;
    }

    private Roi line(ImagePlus image) {
        Roi line = new PolygonRoi(stroke, Roi.FREELINE);
        line.setStrokeWidth(brushes || erases ? brushWidth(image) : 1);
        return line;
    }

    private static int brushWidth(ImagePlus image) {
        return (int) Math.max(1, Math.round(BRUSH / image.getCanvas().getMagnification()));
    }

    private void send(ImagePlus image, String action, Roi selection) {
        Message values = new Message("action", action);
        Message request = new Message("request", "run", "entry", "correct", "values", values);
        if (selection != null && image.getNSlices() > 1) values.put("slice", image.getZ());
        if (selection != null && image.getNFrames() > 1) values.put("frame", image.getT());
        if (selection != null && selection.getType() == Roi.POINT) image.deleteRoi();
        waiting.incrementAndGet();
        queue.execute(() -> {
            try {
                IJ.resetEscape();
                Host host = new Host(image, new Caller());
                host.images.useSelection(selection);
                if (!Bridge.quietly(request, host) && selection != null) image.deleteRoi();
            } finally {
                answered = System.currentTimeMillis();
                if (waiting.decrementAndGet() == 0) prepare(image);
            }
        });
    }

    private static void prepare(ImagePlus image) {
        try {
            Host host = new Host(image);
            host.isSilent = true;
            Bridge.converse(new Message("request", "prepare"), host);
        } catch (Failure failure) {
            // The next gesture meets the same fault, and reports it.
        }
    }

    /** The image whose corrections Undo and Redo now mean, or null. */
    private ImagePlus target() {
        ImagePlus image = WindowManager.getCurrentImage();
        boolean isMeant = (Toolbar.getPlugInTool() == this || justCorrected) && !IJ.isMacro();
        return isMeant && image != null && image.getProp("demarcate.objects") != null ? image : null;
    }

    /** Returns null for a command that ImageJ is not to run. */
    private String commandChosen(String command) {
        ImagePlus image = command.equals("Undo") ? target() : null;
        if (image != null) send(image, "undo", null);
        else justCorrected = false;
        return image == null ? command : null;
    }

    /** ImageJ has no Redo, and uses its usual keys for other commands. */
    private boolean keyUsed(KeyEvent event) {
        Component source = event.getComponent();
        boolean isRedo = event.getKeyCode() == (event.isShiftDown() ? KeyEvent.VK_Z : KeyEvent.VK_Y);
        if (!(isRedo || event.getKeyCode() == KeyEvent.VK_Z) || !(event.isControlDown() || event.isMetaDown()) || event.getID() != KeyEvent.KEY_PRESSED) return false;
        ImagePlus image = target();
        if (image == null || (source != image.getCanvas() && source != image.getWindow())) return false;
        send(image, isRedo ? "redo" : "undo", null);
        event.consume();
        return true;
    }
}
