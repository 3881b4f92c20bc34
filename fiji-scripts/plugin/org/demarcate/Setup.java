package org.demarcate;

import ij.IJ;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import javax.swing.JOptionPane;

/**
 * Builds a packaged jar's own Python on first use. Python and its libraries have a folder named by
 * the lock, and Demarcate a virtual environment on top, so that most upgrades download nothing.
 * A step counts as done once its mark is written.
 */
final class Setup {
    static final String READY = "ready";
    private static final String HAS_PYTHON = "has-python";
    private static final Pattern CHANNEL = Pattern.compile("\"([^\"]+)/noarch\"");
    private static final Pattern SETTINGS_FILE = Pattern.compile("(?m)^\\s*((?:[~/]|\\w:)[^\\r\\n]*?)\\s*$");
    private static final Pattern COMPILED = Pattern.compile("(?s).*Compiling (\\d+)/(\\d+)");

    private final Path jar;
    private final Path home = Folders.home();
    private final Path downloads = home.resolve("downloads");
    /** What {@code demarcate package --offline} puts beside the plugins folder. */
    private final Path offline;

    private final Lock lock;
    private final Path libraries;
    private final Path own;
    private SetupProgress progress;
    private SetupRunner runner;

    Setup(Path jar) throws InterruptedException {
        this.jar = jar;
        offline = jar.getParent().resolveSibling("demarcate-packages");
        try {
            lock = new Lock();
        } catch (IOException error) {
            throw failure(error);
        }
        libraries = home.resolve("python-" + lock.digest);
        own = home.resolve("demarcate-" + Folders.digest(lock.digest + Installation.fact("wheel_sha256")));
    }

    Path python() {
        return own.resolve(Lock.WINDOWS ? "Scripts/python.exe" : "bin/python");
    }

    String remedy() {
        return "Delete the folder " + libraries + ", and the next command sets it up anew.";
    }

    /** Whether the Python is ready. If not, the user has declined or cancelled. */
    boolean ensure(BooleanSupplier escaped) throws InterruptedException {
        List<Path> folders = Arrays.asList(libraries, own);
        if (isReady(libraries) && isReady(own)) {
            Folders.claim(jar, folders);
            return true;
        }
        if (!isReady(libraries) && !agreed()) return false;
        try (SetupProgress shown = new SetupProgress(escaped);
                FileChannel turn = FileChannel.open(
                        Files.createDirectories(home).resolve("setup.lock"),
                        StandardOpenOption.CREATE,
                        StandardOpenOption.WRITE)) {
            progress = shown;
            if (turn.tryLock() == null) {
                progress.stage("Waiting for another ImageJ, which is setting up Demarcate...", 0);
                while (turn.tryLock() == null) progress.pause();
            }
            if (!isReady(libraries) || !isReady(own)) build();
            Folders.claim(jar, folders);
            return true;
        } catch (CancellationException cancelled) {
            return false;
        } catch (IOException error) {
            throw failure(error);
        }
    }

    private Failure failure(IOException error) {
        return new Failure("The set-up in " + home + " failed (" + error
                + "). DEMARCATE_HOME can name another folder.");
    }

    private static boolean isReady(Path folder) {
        return Files.exists(folder.resolve(READY));
    }

    /** Where ImageJ has no window there is nobody to ask, and running a command is the consent. */
    private boolean agreed() {
        String limits;
        try {
            limits = lock.limits();
        } catch (IOException error) {
            throw failure(error);
        }
        if (IJ.getInstance() == null) return true;
        long megabytes = (Lock.bytes(lock.conda) + Lock.bytes(lock.wheels)) / 1000000;
        String question = "Demarcate needs a Python of its own, which it sets up once.\n"
                + (isOffline() ? "" : "It downloads " + megabytes + " MB. ")
                + "This takes a few minutes, and about 2 GB in\n" + home + "\n\nAfter that, it needs no network.\n" + limits;
        // ImageJ's GenericDialog would answer by itself when a macro is running.
        String[] answers = {"Set Up", "Not Now"};
        return JOptionPane.showOptionDialog(null, question, "Set up Demarcate", JOptionPane.DEFAULT_OPTION,
                JOptionPane.PLAIN_MESSAGE, null, answers, answers[0]) == 0;
    }

    private boolean isOffline() {
        return Files.isDirectory(offline.resolve(lock.platform));
    }

    private void build() throws IOException, InterruptedException {
        runner = new SetupRunner(home.resolve("setup.log"), progress);
        runner.variables.put("PIP_REQUIRE_VIRTUALENV", "0");
        Files.createDirectories(downloads);
        if (!isReady(libraries)) {
            Files.deleteIfExists(own.resolve(READY));
            Path scratch = Folders.scratch(downloads);
            try {
                addPython(scratch);
            } finally {
                Folders.discard(scratch);
            }
            addLibraries();
        }
        addDemarcate();
        Folders.discard(downloads);
    }

    private void addPython(Path scratch) throws IOException, InterruptedException {
        progress.stage(isOffline() ? "Unpacking Python..." : "Downloading Python...", 15);
        Folders.unpack(lock.platform + ".zip", scratch);
        Path micromamba = scratch.resolve(Lock.WINDOWS ? "micromamba.exe" : "micromamba");
        runner.variables.put("MAMBA_ROOT_PREFIX", scratch.toString());
        runner.variables.put("CONDA_PKGS_DIRS", scratch.resolve("p").toString());
        runner.variables.put("CONDA_CHANNELS", "conda-forge");
        runner.variables.put("MAMBA_REGISTER_ENVS", "false");
        String channel = isOffline() ? copyChannel(scratch) : findChannel(micromamba);
        runner.useProxy(channel);
        if (Files.exists(libraries.resolve(HAS_PYTHON))) return;
        Folders.discard(libraries);
        List<String> lines = new ArrayList<>(Arrays.asList("@EXPLICIT"));
        if (!isOffline()) channel = withLogin(channel, micromamba);
        for (Lock.Entry entry : lock.conda) lines.add(channel + "/" + entry.path + "#sha256:" + entry.sha256);
        Path listing = Files.write(scratch.resolve("python.txt"), lines);
        runner.watch(output -> archived(scratch.resolve("p").toFile(), 5) / Lock.bytes(lock.conda),
                micromamba, "create", "--yes", "--no-pyc", "--prefix", libraries, "--file", listing);
        Folders.discard(libraries.resolve("conda-meta")); // its records would keep a mirror's password
        Folders.note(jar, libraries);
        Files.createFile(libraries.resolve(HAS_PYTHON));
    }

    /** The bytes of the packages in micromamba's cache, of which it says nothing as they arrive. */
    private static double archived(File file, int depth) {
        if (file.getName().contains(".conda")) return file.length();
        File[] inside = depth > 0 ? file.listFiles() : null;
        return inside == null ? 0 : Arrays.stream(inside).mapToDouble(each -> archived(each, depth - 1)).sum();
    }

    /** micromamba knows where conda-forge is, and follows a .condarc that names a mirror. */
    private String findChannel(Path micromamba) throws IOException, InterruptedException {
        Matcher channel = CHANNEL.matcher(runner.run(micromamba, "info", "--json"));
        if (!channel.find()) throw new Failure("micromamba finds no conda-forge. Check your .condarc file.");
        return channel.group(1);
    }

    /** micromamba reports a mirror without its password or token, so those come from its settings. */
    private String withLogin(String channel, Path micromamba) throws IOException, InterruptedException {
        StringBuilder settings = new StringBuilder();
        for (String name : new String[] {"MAMBA_CHANNEL_ALIAS", "CONDA_CHANNEL_ALIAS"}) {
            settings.append(System.getenv().getOrDefault(name, "")).append('\n');
        }
        Matcher file = SETTINGS_FILE.matcher(runner.run(micromamba, "config", "sources"));
        while (file.find()) {
            Path path = Paths.get(file.group(1).replaceFirst("^~", Matcher.quoteReplacement(System.getProperty("user.home"))));
            if (Files.isRegularFile(path)) settings.append(new String(Files.readAllBytes(path), StandardCharsets.UTF_8)).append('\n');
        }
        Matcher parts = Pattern.compile("(https?://)([^/]+)(.*)").matcher(channel);
        if (!parts.matches()) return channel;
        String server = Pattern.quote(parts.group(1)) + "([^\\s/@]+@)?" + Pattern.quote(parts.group(2)) + "(?![\\w.:@-])(/t/[\\w-]+)?";
        Matcher stated = Pattern.compile(server).matcher(settings.toString().replaceAll("(?m)^\\s*#.*", ""));
        while (stated.find()) {
            if (stated.group(1) != null || stated.group(2) != null) return stated.group() + parts.group(3);
        }
        return channel;
    }

    /** The copy has a path that micromamba can use. */
    private String copyChannel(Path scratch) throws IOException {
        Path channel = scratch.resolve("c");
        for (Lock.Entry entry : lock.conda) {
            Path file = offline.resolve(entry.path);
            if (!Files.exists(file)) throw new Failure(file + " is missing. Copy this version's offline files again, "
                    + "or delete " + offline + " to use the network.");
            Files.createDirectories(channel.resolve(entry.path).getParent());
            Files.copy(file, channel.resolve(entry.path));
        }
        return channel.toUri().toString().replaceFirst("/$", "");
    }

    private void addLibraries() throws IOException, InterruptedException {
        progress.stage(isOffline() ? "Unpacking the libraries..." : "Downloading the libraries...", 50);
        List<String> lines = lock.wheels.stream().map(Lock.Entry::requirement).collect(Collectors.toList());
        if (isOffline()) lines.addAll(Arrays.asList("--no-index", "--find-links " + offline.toUri().toASCIIString()));
        Path listing = Files.write(downloads.resolve("wheels.txt"), lines);
        // What a cancelled run has left may be half a library.
        runner.watch(this::downloaded, pip(basePython(), "--ignore-installed", "--require-hashes", "-r", listing));
        Files.createFile(libraries.resolve(READY));
    }

    /** pip names each file as it starts on it, and unpacks them all afterwards. */
    private double downloaded(String output) {
        long named = lock.wheels.stream().filter(wheel -> output.contains(wheel.path)).mapToLong(w -> w.size).sum();
        return 0.8 * named / Lock.bytes(lock.wheels);
    }

    private void addDemarcate() throws IOException, InterruptedException {
        progress.stage("Compiling Demarcate for this processor...", 100);
        Folders.discard(own);
        Folders.note(jar, own);
        runner.run(basePython(), "-I", "-m", "venv", "--system-site-packages", "--without-pip", own);
        Path wheel = downloads.resolve(Installation.fact("wheel"));
        try (InputStream stream = Folders.resource(Installation.fact("wheel"))) {
            Files.copy(stream, wheel, StandardCopyOption.REPLACE_EXISTING);
        }
        runner.run(pip(python(), "--no-index", wheel));
        runner.watch(Setup::compiled, python(), "-I", "-X", "utf8", "-m", "demarcate.warm");
        Files.createFile(own.resolve(READY));
    }

    private static double compiled(String output) {
        Matcher count = COMPILED.matcher(output);
        return count.lookingAt() ? Double.parseDouble(count.group(1)) / Double.parseDouble(count.group(2)) : 0;
    }

    private Path basePython() {
        return libraries.resolve(Lock.WINDOWS ? "python.exe" : "bin/python");
    }

    private Object[] pip(Path python, Object... arguments) {
        List<Object> command = new ArrayList<>(Arrays.asList(python, "-I", "-X", "utf8", "-m", "pip", "install",
                "--no-deps", "--only-binary=:all:", "--no-user", "--no-compile", "--no-input", "--progress-bar=off",
                "--disable-pip-version-check", "--no-warn-script-location", "--root-user-action=ignore",
                "--cache-dir", downloads.resolve("pip")));
        command.addAll(Arrays.asList(arguments));
        return command.toArray();
    }
}
