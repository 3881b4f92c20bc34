package org.demarcate;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.stream.Collectors;

/** The files that make up the plugin's own Python on this machine, as python/relock.py lists them. */
final class Lock {
    static final boolean WINDOWS = System.getProperty("os.name").startsWith("Windows");

    /** One line of the lock. */
    static final class Entry {
        final String path;
        final long size;
        final String sha256;

        private Entry(String[] words) {
            path = words[1];
            size = Long.parseLong(words[2]);
            sha256 = words[3];
        }

        /** A wheel's line in a requirements file. */
        String requirement() {
            String[] parts = path.split("-");
            return parts[0] + "==" + parts[1] + " --hash=sha256:" + sha256;
        }
    }

    final String platform = platform();
    final List<Entry> conda;
    final List<Entry> wheels;
    /** Names the Python that these files make. */
    final String digest;

    Lock() throws IOException, InterruptedException {
        try (BufferedReader reader = new BufferedReader(
                new InputStreamReader(Folders.resource(platform + ".lock"), StandardCharsets.UTF_8))) {
            List<String> lines =
                    reader.lines().filter(line -> line.matches("(conda|wheel) .*")).collect(Collectors.toList());
            conda = entries(lines, "conda");
            wheels = entries(lines, "wheel");
            digest = Folders.digest(String.join("\n", lines));
        }
    }

    private static List<Entry> entries(List<String> lines, String kind) {
        return lines.stream()
                .filter(line -> line.startsWith(kind))
                .map(line -> new Entry(line.split(" ")))
                .collect(Collectors.toList());
    }

    static long bytes(List<Entry> entries) {
        return entries.stream().mapToLong(entry -> entry.size).sum();
    }

    /** What to tell a Mac's user before the download, or "". The wheels' names promise too much. */
    static String limitsOf(String platform, String version) {
        String[] numbers = (version + ".0").split("\\.");
        if (!platform.startsWith("osx") || !version.matches("\\d+(\\.\\d+)*")) return "";
        int release = 100 * Integer.parseInt(numbers[0]) + Integer.parseInt(numbers[1]);
        if (release < 1304) throw new Failure("Demarcate needs macOS 13.4 or later, and this is " + version + ". Nothing was downloaded.");
        if (platform.equals("osx-64")) return "On an Intel Mac, everything works but Train on My Cells.";
        return release < 1400 ? "Train on My Cells needs macOS 14. Everything else works on this " + version + "." : "";
    }

    /** An older Java calls every recent macOS 10.16, so the system itself is asked. */
    String limits() throws IOException {
        if (!platform.startsWith("osx")) return "";
        ProcessBuilder question = new ProcessBuilder("/usr/bin/sw_vers", "-productVersion");
        question.environment().put("SYSTEM_VERSION_COMPAT", "0");
        try (BufferedReader answer = new BufferedReader(new InputStreamReader(question.start().getInputStream(), StandardCharsets.UTF_8))) {
            return limitsOf(platform, String.valueOf(answer.readLine()).trim());
        }
    }

    private static String platform() throws IOException, InterruptedException {
        String system = System.getProperty("os.name");
        String processor = System.getProperty("os.arch");
        if (WINDOWS) return "win-64";
        if (system.startsWith("Mac")) {
            // An Intel Java under Rosetta reports an Intel processor.
            Process question = new ProcessBuilder("/usr/sbin/sysctl", "-n", "hw.optional.arm64").start();
            question.waitFor();
            return question.getInputStream().read() == '1' ? "osx-arm64" : "osx-64";
        }
        if (system.equals("Linux") && processor.equals("amd64")) return "linux-64";
        throw new Failure("This plugin has no Python for " + system + " on " + processor
                + ". Install Demarcate with pip, and run 'demarcate install'.");
    }
}
