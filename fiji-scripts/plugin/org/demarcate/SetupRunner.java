package org.demarcate;

import java.io.File;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.ProxySelector;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.function.ToDoubleFunction;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Runs the set-up's programs, keeps what they say in a log, and finds in it why one has failed. */
final class SetupRunner {
    private static final String PROXY =
            "The proxy does not let the download through. Check Edit > Options > Proxy Settings, or HTTPS_PROXY.";
    private static final String NO_NETWORK =
            "The server cannot be reached. Connect to the internet, or ask for the package that needs none.";

    /** In this order, because after any fault of the network pip also says that it found no version. */
    private static final String[][] CAUSES = {
        {"no space left|not enough space|quota exceeded", "The disk is full. Free 3 GB, or set DEMARCATE_HOME."},
        {"sha256 (sum )?does(n't| not) match|do not match the hashes|incorrect download",
            "A download is damaged, or is not the file that was locked, and was not used."},
        {"proxyerror|(resolve|to|over|via) proxy|tunnel (connection )?failed", PROXY},
        {"certificate (verify|problem)|peer certificate|schannel",
            "The server's certificate is not trusted, as happens behind a firewall that inspects downloads."},
        {"resolve host|(could not|couldn't|failed to) connect|newconnectionerror|nameresolution|timed out"
                + "|connection (reset|broken|aborted)", NO_NETWORK},
        {"(error|status):? 401", "The mirror wants a login. Put it in its address, as in https://NAME:PASSWORD@HOST."},
        {"(error|status):? 40[34]|no matching distribution",
            "The server or mirror lacks a file, or has none for so old a system."},
    };

    /** Given to every program, on top of ImageJ's own. */
    final Map<String, String> variables = new HashMap<>();

    private final Path log;
    private final SetupProgress progress;
    private boolean hasProxy = System.getenv().keySet().stream().anyMatch("https_proxy"::equalsIgnoreCase);

    SetupRunner(Path log, SetupProgress progress) throws IOException {
        this.log = Files.write(log, new byte[0]);
        this.progress = progress;
    }

    /** Hands on the proxy that ImageJ would use for {@code address}, unless the variables name one. */
    void useProxy(String address) {
        if (hasProxy || !address.startsWith("http")) return;
        // ImageJ's own dialog sets a proxy for http alone.
        for (String scheme : new String[] {"http", "https"}) {
            Proxy proxy = ProxySelector.getDefault().select(URI.create(address.replaceFirst("https?", scheme))).get(0);
            if (proxy.type() != Proxy.Type.HTTP) continue;
            InetSocketAddress server = (InetSocketAddress) proxy.address();
            hasProxy = true;
            for (String name : new String[] {"http_proxy", "https_proxy"}) {
                variables.put(name, "http://" + server.getHostString() + ":" + server.getPort());
            }
        }
    }

    String run(Object... command) throws IOException, InterruptedException {
        return watch(output -> 0, command);
    }

    /** Returns the program's output. {@code done} tells from the output so far how far it is. */
    String watch(ToDoubleFunction<String> done, Object... command) throws IOException, InterruptedException {
        ProcessBuilder builder =
                new ProcessBuilder(Arrays.stream(command).map(String::valueOf).collect(Collectors.toList()));
        builder.environment().putAll(variables);
        builder.redirectErrorStream(true).redirectOutput(ProcessBuilder.Redirect.appendTo(log.toFile()));
        int before = (int) Files.size(log);
        Process process = builder.start();
        Thread onQuit = new Thread(process::destroyForcibly);
        Runtime.getRuntime().addShutdownHook(onQuit);
        try {
            process.getOutputStream().close();
            while (process.isAlive()) {
                progress.pause();
                progress.show(done.applyAsDouble(logged(before)));
            }
        } finally {
            process.destroyForcibly().waitFor();
        }
        if (process.exitValue() == 0) return logged(before);
        String program = new File(builder.command().get(0)).getName();
        throw new Failure("The set-up failed. " + cause(logged(before), program, process.exitValue())
                + " The next command goes on from there. The whole log is " + log);
    }

    private String logged(int from) throws IOException {
        byte[] all = Files.readAllBytes(log);
        return new String(all, from, all.length - from, StandardCharsets.UTF_8);
    }

    private String cause(String output, String program, int status) {
        for (String[] cause : CAUSES) {
            Matcher line = Pattern.compile("(?im)^.*(" + cause[0] + ").*$").matcher(output);
            String advice = hasProxy && cause[1].equals(NO_NETWORK) ? PROXY : cause[1];
            if (line.find()) return advice + " (" + brief(line.group()) + ")";
        }
        String[] lines = output.trim().split("\\R");
        return program + " ended with status " + status
                + (output.trim().isEmpty() ? "." : " (" + brief(lines[lines.length - 1]) + ").");
    }

    private static String brief(String line) {
        return line.replaceFirst("WARNING: Retrying .*? broken by ", "").trim().replaceFirst("(?<=.{300}).+", "...");
    }
}
