package org.demarcate;

import ij.IJ;
import ij.ImagePlus;
import ij.WindowManager;
import ij.gui.GUI;
import ij.gui.ImageCanvas;
import ij.gui.Roi;
import ij.io.FileInfo;
import ij.io.Opener;
import ij.macro.Interpreter;
import ij.measure.Calibration;
import ij.process.ImageProcessor;
import ij.process.LUT;
import java.awt.EventQueue;
import java.awt.KeyboardFocusManager;
import java.awt.Point;
import java.awt.Rectangle;
import java.awt.Window;
import java.io.File;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** The images that one command has asked for. Python knows each by its index here. */
final class Images {
    private static final int CASCADE = 30;

    private final List<ImagePlus> known = new ArrayList<>();
    private final ImagePlus target;
    private final Map<String, Object> given;
    /** Where the mouse was when the command was called: it may move while Python starts. */
    private final Point pointer;
    /** The target's selection, as Python last saw it. */
    Roi selection;
    private boolean isSelectionGiven;

    Images(ImagePlus target, Map<String, Object> given) {
        this.target = target;
        this.given = given;
        ImageCanvas canvas = target == null ? null : target.getCanvas();
        pointer = canvas != null && canvas.cursorOverImage() ? canvas.getCursorLoc() : null;
    }

    /** In place of the target's own, which the next gesture may have changed by now. */
    void useSelection(Roi given) {
        selection = given;
        isSelectionGiven = true;
    }

    /** The command's own image for an empty name, or else a given or open one, or null. */
    Integer find(String name) {
        if (name.isEmpty()) return keep(target);
        Object value = given.get(name);
        return keep(value instanceof ImagePlus ? (ImagePlus) value : WindowManager.getImage(name));
    }

    Integer keep(ImagePlus image) {
        if (image == null || isClosed(image)) return null;
        known.add(image);
        return known.size() - 1;
    }

    /** The image that a field of the call names, or null. */
    ImagePlus get(Message call, String field) {
        if (!call.has(field)) return null;
        ImagePlus image = known.get(call.integer(field));
        if (isClosed(image)) throw new Failure("'" + image.getTitle() + "' was closed while it was in use.");
        return image;
    }

    void release(int handle) {
        ImagePlus image = known.set(handle, null);
        image.close(); // a virtual stack holds its file open
        image.flush();
    }

    private static boolean isClosed(ImagePlus image) {
        ImageProcessor processor = image.getProcessor();
        return processor == null || processor.getPixels() == null;
    }

    /** Each channel's label, and the colour that it is shown in, as a number. */
    private static Message channelsOf(ImagePlus image) {
        LUT[] luts = image.getLuts();
        Object[] labels = new Object[image.getNChannels()], colours = labels.clone();
        for (int c = 0; c < labels.length; c++) {
            labels[c] = Objects.toString(image.getStack().getShortSliceLabel(c + 1), "");
            colours[c] = c < luts.length ? luts[c].getRGB(255) : -1;
        }
        return new Message("labels", labels, "colours", colours);
    }

    /** The fields of Python's Window. */
    Message describe(ImagePlus image) {
        Message facts = channelsOf(image).put("title", image.getTitle(), "bits", image.getBitDepth());
        FileInfo file = image.getOriginalFileInfo();
        if (file != null && file.directory != null && file.fileName != null) {
            facts.put("path", new File(file.directory, file.fileName).getPath());
        }
        facts.put("sizes", new Message("width", image.getWidth(), "height", image.getHeight(),
                "channels", image.getNChannels(), "slices", image.getNSlices(), "frames", image.getNFrames()));
        facts.put("shown", new Message("channel", image.getC(), "slice", image.getZ(), "frame", image.getT()));

        Calibration scale = image.getCalibration();
        facts.put("scale", new Message("x", scale.pixelWidth, "y", scale.pixelHeight, "z", scale.pixelDepth,
                "unit", scale.getUnit(), "y_unit", scale.getYUnit(), "z_unit", scale.getZUnit(),
                "interval", scale.frameInterval, "time_unit", scale.getTimeUnit(), "from_tags", isScaledByTags(scale, file)));
        if (scale.calibrated()) {
            double[] terms = scale.getCoefficients() == null ? new double[0] : scale.getCoefficients();
            facts.put("function", scale.getFunction(), "terms", Arrays.stream(terms).boxed().toArray());
        }

        ImageProcessor processor = image.getProcessor();
        if (processor.getMinThreshold() == ImageProcessor.NO_THRESHOLD) facts.put("colour_order", BioFormats.colourOrder(image));
        else facts.put("marked", Arrays.asList(processor.getMinThreshold(), processor.getMaxThreshold()));
        if (image.getBitDepth() == 8 && image.getNChannels() == 1) facts.put("lut", processor.getLut().getBytes());

        if (image == target && !isSelectionGiven) selection = image.getRoi();
        facts.put("encoded_selection", image == target ? selection : image.getRoi());
        if (image == target && pointer != null) facts.put("pointer", new Message("x", pointer.x, "y", pointer.y));

        String[] properties = image.getPropertiesAsArray();
        return facts.put("properties", properties == null ? new Message() : new Message((Object[]) properties));
    }

    /** Whether the scale is still that of a foreign TIFF's tags. ImageJ turns small centimetres into "um". */
    private static boolean isScaledByTags(Calibration scale, FileInfo file) {
        if (file == null || file.fileFormat != FileInfo.TIFF || String.valueOf(file.description).startsWith("ImageJ")) return false;
        boolean isUnchanged = scale.pixelWidth == file.pixelWidth && scale.pixelDepth == 1 && scale.frameInterval == 0;
        return isUnchanged && ("cm".equals(file.unit) || "um".equals(file.unit));
    }

    /** Reads a temporary TIFF, and forgets where it was. */
    static ImagePlus open(Message call) {
        String title = call.text("title");
        ImagePlus image = new Opener().openImage(call.text("path"));
        if (image == null) throw new Failure("ImageJ could not open '" + title + "'. It may be out of memory.");
        image.setFileInfo(null);
        image.setTitle(WindowManager.makeUniqueName(title));
        return image;
    }

    /** Shows {@code image}, and makes it the property {@code link} of {@code source}, which stays active. */
    static void showBeside(ImagePlus source, String link, ImagePlus image) {
        source.setProperty(link, image);
        if (IJ.getInstance() == null && Interpreter.getInstance() == null) return;

        ImagePlus pinned = WindowManager.getTempCurrentImage();
        image.show();
        if (image.getWindow() != null && source.getWindow() != null) place(image.getWindow(), source.getWindow());
        Pointers.watchPicture(source, image);
        awaitFocus(image.getWindow());
        if (source.getWindow() != null) IJ.selectWindow(source.getID());
        else Interpreter.activateImage(source);
        if (image.getWindow() != null) awaitFocus(source.getWindow());
        if (pinned != null || source.getWindow() == null) WindowManager.setTempCurrentImage(source);
        if (image.getWindow() == null) return;
        image.getWindow().setAutoRequestFocus(false);
        image.getWindow().toFront();
        image.getWindow().setAutoRequestFocus(true);
    }

    /** On the side of {@code source} that has more room, and a little below the one before. */
    static void place(Window window, Window source) {
        Rectangle screen = GUI.getMaxWindowBounds(source), taken = source.getBounds();
        int x = taken.getCenterX() <= screen.getCenterX() ? taken.x + taken.width : taken.x - window.getWidth();
        int y = taken.y + CASCADE * Math.floorMod(WindowManager.getWindowCount() - 2, 5);
        window.setLocation(
                Math.max(screen.x, Math.min(x, screen.x + screen.width - window.getWidth())),
                Math.max(screen.y, Math.min(y, screen.y + screen.height - window.getHeight())));
    }

    /** Puts the pixels of {@code fresh} into a plot of {@code source}. A new size brings a new canvas. */
    static void redraw(ImagePlus source, ImagePlus plot, ImagePlus fresh) {
        plot.setProcessor(fresh.getProcessor());
        Pointers.watchPicture(source, plot);
    }

    /** A window that got the focus late would become the active image in the middle of a macro. */
    static void awaitFocus(Window window) {
        if (window == null || EventQueue.isDispatchThread()) return;
        KeyboardFocusManager focus = KeyboardFocusManager.getCurrentKeyboardFocusManager();
        for (int waited = 0; !window.isActive(); waited += 10) {
            // While the user works in another program, the focus may never come.
            if (waited > (focus.getActiveWindow() == null ? 300 : 3000)) return;
            IJ.wait(10);
        }
    }
}
