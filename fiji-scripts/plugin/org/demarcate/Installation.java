package org.demarcate;

import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.net.JarURLConnection;
import java.net.URISyntaxException;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Collections;
import java.util.Properties;
import java.util.Set;
import java.util.TreeSet;

/** What {@code demarcate install} or {@code demarcate package} wrote into this jar. */
public final class Installation {
    static final String REMEDY = "Run 'demarcate install' again, and restart ImageJ.";

    private static final String FILE = "org/demarcate/installation.properties";
    private static final Properties FACTS = load();

    private Installation() {}

    private static Properties load() {
        Properties facts = new Properties();
        try (InputStream stream = Installation.class.getResourceAsStream("/" + FILE)) {
            facts.load(new InputStreamReader(stream, StandardCharsets.UTF_8));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        return facts;
    }

    public static String version() {
        return FACTS.getProperty("version");
    }

    /** Null where the jar does not state it: a packaged jar names a wheel, and no Python. */
    static String fact(String name) {
        return FACTS.getProperty(name);
    }

    /** The plugin's jar. Of two copies ImageJ would take either, so they are refused. */
    static Path jar() {
        Set<Path> jars = new TreeSet<>();
        try {
            for (URL url : Collections.list(Installation.class.getClassLoader().getResources(FILE))) {
                URL jar = ((JarURLConnection) url.openConnection()).getJarFileURL();
                jars.add(Paths.get(jar.toURI()).toRealPath());
            }
        } catch (IOException | URISyntaxException error) {
            throw new Failure("The plugin's jar cannot be read (" + error + "). Restart ImageJ.");
        }
        if (jars.size() > 1) {
            throw new Failure("ImageJ has more than one Demarcate: " + jars
                    + ". Delete all but the newest, and restart ImageJ.");
        }
        return jars.iterator().next();
    }

    /** The path, unless this locale keeps Java from using it. */
    static Path usable(String path) {
        if ("ANSI_X3.4-1968".equals(System.getProperty("sun.jnu.encoding")) && !path.matches("\\p{ASCII}*")) {
            throw new Failure("In this locale, Java cannot use the accents in the path of Demarcate's Python, "
                    + path + ". Start ImageJ with LC_ALL=C.UTF-8, or install Demarcate elsewhere.");
        }
        return Paths.get(path);
    }
}
