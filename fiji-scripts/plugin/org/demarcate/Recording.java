package org.demarcate;

import ij.IJ;
import ij.gui.PointRoi;
import ij.gui.PolygonRoi;
import ij.gui.Roi;
import ij.io.RoiDecoder;
import ij.io.RoiEncoder;
import ij.plugin.frame.Recorder;
import ij.process.FloatPolygon;
import java.math.BigDecimal;
import java.util.Base64;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Writes a command to the macro recorder, so that running the lines does the same again. */
public final class Recording {
    private Recording() {}

    /**
     * ImageJ records each window that gets the focus, unless a command is under way. It would name
     * a command's new windows before the command that makes them.
     */
    static void hold(boolean isRecorded) {
        if (isRecorded && !Recorder.scriptMode()) Recorder.setCommand("Demarcate");
    }

    static void release(boolean isRecorded) {
        if (isRecorded) Recorder.disableCommandRecording();
    }

    /** Takes the arguments of run(), already quoted, and the selection that the command saw, or null. */
    static void write(String arguments, Roi selection) {
        boolean isScript = Recorder.scriptMode();
        // ImageJ records the other kinds itself, and one of our objects is named by its ID.
        int type = selection == null || selection.getProperty("id") != null ? Roi.RECTANGLE : selection.getType();
        if (type == Roi.FREEROI || type == Roi.FREELINE || type == Roi.POINT || type == Roi.COMPOSITE) {
            String line = making(selection);
            Recorder.recordString(isScript ? "IJ.runMacro(\"" + line.replace("\"", "'") + "\");\n" : line + "\n");
        }
        Recorder.recordString((isScript ? "IJ.run(imp, " : "run(") + arguments + ");\n");
    }

    private static String making(Roi roi) {
        FloatPolygon points = roi.getFloatPolygon();
        boolean inPlanes = roi instanceof PointRoi
                && IntStream.range(0, points.npoints).anyMatch(i -> ((PointRoi) roi).getPointPosition(i) > 0);
        if (inPlanes || !(roi instanceof PolygonRoi) || ((PolygonRoi) roi).isSplineFit()) {
            String encoded = Base64.getEncoder().encodeToString(RoiEncoder.saveAsByteArray(roi));
            return "call(\"org.demarcate.Recording.select\", \"" + encoded + "\");";
        }
        if (points.npoints == 1) return "makePoint(" + number(points.xpoints[0]) + ", " + number(points.ypoints[0]) + ");";
        String kind = roi.isArea() ? "freehand" : roi.isLine() ? "freeline" : "point";
        String width = roi.isLine() && roi.getStrokeWidth() > 1 ? " Roi.setStrokeWidth(" + number(roi.getStrokeWidth()) + ");" : "";
        return "makeSelection(\"" + kind + "\", " + array(points.xpoints, points.npoints) + ", "
                + array(points.ypoints, points.npoints) + ");" + width;
    }

    private static String array(float[] values, int count) {
        return IntStream.range(0, count).mapToObj(i -> number(values[i])).collect(Collectors.joining(",", "newArray(", ")"));
    }

    private static String number(float value) {
        return new BigDecimal(Float.toString(value)).stripTrailingZeros().toPlainString();
    }

    /** For recorded selections that the macro language cannot make, such as points in several slices. */
    public static void select(String encoded) {
        IJ.getImage().setRoi(RoiDecoder.openFromByteArray(Base64.getDecoder().decode(encoded)));
    }
}
