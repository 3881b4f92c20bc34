package org.demarcate;

import ij.ImagePlus;
import ij.ImageStack;
import ij.process.ImageProcessor;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;

/** Reads and paints an image's pixels, one plane at a time, so that virtual stacks work too. */
final class Planes {
    private Planes() {}

    /** The stored values of plane {@code index} (from 1), little-endian. */
    static byte[] read(ImagePlus image, int index) {
        ImageProcessor plane = image.getStackSize() == 1 ? image.getProcessor() : image.getStack().getProcessor(index);
        Object pixels = plane.getPixels();
        if (pixels instanceof byte[]) return (byte[]) pixels;
        long size = (long) plane.getPixelCount() * (pixels instanceof short[] ? Short.BYTES : Integer.BYTES);
        if (size > Integer.MAX_VALUE - 64) {
            throw new Failure("A plane of '" + image.getTitle() + "' has over 2 GB. Use the demarcate shell command.");
        }
        ByteBuffer buffer = ByteBuffer.allocate((int) size).order(ByteOrder.LITTLE_ENDIAN);
        if (pixels instanceof short[]) buffer.asShortBuffer().put((short[]) pixels);
        else if (pixels instanceof float[]) buffer.asFloatBuffer().put((float[]) pixels);
        else buffer.asIntBuffer().put((int[]) pixels);
        return buffer.array();
    }

    /** Replaces the values of a plane of an 8-bit image. */
    static void write(ImagePlus image, int index, byte[] values) {
        System.arraycopy(values, 0, image.getStack().getPixels(index), 0, values.length);
        image.updateAndDraw();
    }

    /** Fills ROIs in a label image, each in its plane and with its label. */
    static void paint(ImagePlus image, List<Message> areas) {
        for (Message area : areas) {
            int label = area.integer("label");
            if (image.getBitDepth() < 32 && label >= 1 << image.getBitDepth()) widen(image);
            ImageProcessor plane = image.getStack().getProcessor(area.integer("index"));
            plane.setValue(label);
            plane.fill(area.roi("roi"));
            if (label > image.getDisplayRangeMax()) image.setDisplayRange(0, label);
        }
        image.updateAndDraw();
    }

    private static void widen(ImagePlus image) {
        ImageStack narrow = image.getStack();
        ImageStack wide = image.createEmptyStack();
        for (int i = 1; i <= narrow.getSize(); i++) wide.addSlice(narrow.getProcessor(i).convertToFloat());
        image.setStack(wide, image.getNChannels(), image.getNSlices(), image.getNFrames());
    }
}
