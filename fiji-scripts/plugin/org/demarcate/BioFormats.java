package org.demarcate;

import ij.IJ;
import ij.ImagePlus;
import ij.Prefs;
import ij.io.FileInfo;
import java.io.Closeable;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;

/** Opens files through Bio-Formats. It is optional, so it is reached by reflection. */
final class BioFormats {
    private static final String READER = "loci.formats.ImageReader";
    private static final String IMPORTER = "loci.plugins.BF";
    /** The importer starts from the user's last choices, which may crop, split or group files. */
    private static final String[] TURNED_OFF = {
        "GroupFiles", "Crop", "SpecifyRanges", "SplitChannels", "SplitFocalPlanes", "SplitTimepoints",
        "SwapDimensions", "Concatenate", "OpenAllSeries", "StitchTiles", "ShowMetadata", "ShowOMEXML",
        "ShowROIs"
    };
    /** What slide scanners call the pictures that are no specimen. */
    private static final String NO_SPECIMEN = "(?i)(.* )?(label image|macro image)|label|overview";
    private static final String IN_COLOUR = "demarcate.colour";

    private BioFormats() {}

    /** The file name suffixes that it reads: none where it is not installed. */
    static String[] suffixes() throws IOException {
        try {
            load(IMPORTER);
            return (String[]) call(create(READER), "getSuffixes");
        } catch (ClassNotFoundException absent) {
            return new String[0];
        } catch (ReflectiveOperationException error) {
            throw failure(error);
        }
    }

    static int countSeries(String path) throws IOException {
        return images(path).size();
    }

    /** The importer's number for each image at full resolution, without labels and overviews. */
    private static List<Integer> images(String path) throws IOException {
        try (Closeable reader = (Closeable) create(READER)) {
            set(reader, "setGroupFiles", boolean.class, needsGrouping(path));
            set(reader, "setFlattenedResolutions", boolean.class, false);
            Object names = load("loci.formats.MetadataTools").getMethod("createOMEXMLMetadata").invoke(null);
            set(reader, "setMetadataStore", load("loci.formats.meta.MetadataStore"), names);
            // A VSI that lacks its folder of .ets files would else pass its preview off as the image.
            Object strict = create("loci.formats.in.DynamicMetadataOptions");
            strict.getClass().getMethod("set", String.class, String.class).invoke(strict, "cellsens.fail_on_missing_ets", "true");
            set(reader, "setMetadataOptions", load("loci.formats.in.MetadataOptions"), strict);
            set(reader, "setId", String.class, path);
            List<Integer> found = new ArrayList<>(), others = new ArrayList<>();
            int count = (Integer) call(reader, "getSeriesCount");
            for (int series = 0, number = 0; series < count; series++) {
                set(reader, "setSeries", int.class, series);
                Object name = names.getClass().getMethod("getImageName", int.class).invoke(names, series);
                boolean isThumbnail = series > 0 && (Boolean) call(reader, "isThumbnailSeries");
                if (!isThumbnail && !String.valueOf(name).matches(NO_SPECIMEN)) found.add(number);
                else others.add(number);
                number += (Integer) call(reader, "getResolutionCount");
            }
            return found.isEmpty() ? others.subList(0, 1) : found;
        } catch (ReflectiveOperationException error) {
            throw failure(error);
        }
    }

    /** Without it, a CZI file's scenes and mosaics are cut to one tile. Other files stand alone. */
    private static boolean needsGrouping(String path) {
        return path.toLowerCase(Locale.ROOT).endsWith(".czi");
    }

    /** One series (from 0), not shown. */
    static ImagePlus open(String path, int series, boolean virtual) throws IOException {
        // The importer saves the options that it is given as the user's.
        Properties preferences = Prefs.getControlPanelProperties();
        Map<Object, Object> theirs = new HashMap<>(preferences);
        theirs.keySet().removeIf(key -> !isOfImporter(key));
        try {
            Object options = create("loci.plugins.in.ImporterOptions");
            Class<?> type = options.getClass();
            for (String choice : TURNED_OFF) set(options, "set" + choice, boolean.class, false);
            set(options, "setUngroupFiles", boolean.class, !needsGrouping(path));
            set(options, "setVirtual", boolean.class, virtual);
            set(options, "setQuiet", boolean.class, true);
            set(options, "setStackFormat", String.class, "Hyperstack");
            set(options, "setStackOrder", String.class, "XYCZT");
            set(options, "setId", String.class, path);
            call(options, "clearSeries");
            type.getMethod("setSeriesOn", int.class, boolean.class).invoke(options, images(path).get(series), true);
            return ((ImagePlus[]) load(IMPORTER).getMethod("openImagePlus", type).invoke(null, options))[0];
        } catch (ReflectiveOperationException error) {
            throw failure(error);
        } finally {
            preferences.keySet().removeIf(BioFormats::isOfImporter);
            preferences.putAll(theirs);
        }
    }

    private static boolean isOfImporter(Object key) {
        return key.toString().startsWith(".bioformats.");
    }

    /**
     * "rgb" or "bgr" if an image's three channels were the colours of its file. The importer leaves
     * no trace of that, so the file is asked once, and the image keeps the answer.
     */
    static String colourOrder(ImagePlus image) {
        if (image.getNChannels() != 3) return "";
        FileInfo file = image.getOriginalFileInfo();
        Object series = image.getProperty("Series");
        if (image.getProp(IN_COLOUR) == null && series instanceof Integer && file != null && file.fileName != null) {
            String path = new File(file.directory, file.fileName).getPath();
            try (Closeable reader = (Closeable) create(READER)) {
                set(reader, "setGroupFiles", boolean.class, needsGrouping(path));
                set(reader, "setId", String.class, path);
                set(reader, "setSeries", int.class, series);
                // ND2's reader gives a colour camera's components as plain channels, as they are stored.
                Object components = reader.getClass().getMethod("getMetadataValue", String.class).invoke(reader, "uiCompCount");
                boolean isBlueFirst = "3".equals(String.valueOf(components));
                image.setProp(IN_COLOUR, call(reader, "getRGBChannelCount").equals(3) ? "rgb" : isBlueFirst ? "bgr" : "none");
            } catch (ReflectiveOperationException | IOException moved) {
                return "";
            }
        }
        return Objects.toString(image.getProp(IN_COLOUR), "");
    }

    private static Class<?> load(String name) throws ClassNotFoundException {
        return IJ.getClassLoader().loadClass(name);
    }

    private static Object create(String name) throws ReflectiveOperationException {
        return load(name).getConstructor().newInstance();
    }

    private static Object call(Object target, String method) throws ReflectiveOperationException {
        return target.getClass().getMethod(method).invoke(target);
    }

    private static void set(Object target, String method, Class<?> type, Object value)
            throws ReflectiveOperationException {
        target.getClass().getMethod(method, type).invoke(target, value);
    }

    private static IOException failure(ReflectiveOperationException error) {
        Throwable cause = error instanceof InvocationTargetException ? error.getCause() : error;
        return new IOException("Bio-Formats cannot read it: " + cause);
    }
}
