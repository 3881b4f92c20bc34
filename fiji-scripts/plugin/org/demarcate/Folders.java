package org.demarcate;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.DirectoryStream;
import java.nio.file.FileVisitResult;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.SimpleFileVisitor;
import java.nio.file.attribute.AclEntry;
import java.nio.file.attribute.AclEntryFlag;
import java.nio.file.attribute.AclEntryPermission;
import java.nio.file.attribute.AclEntryType;
import java.nio.file.attribute.AclFileAttributeView;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;

/** Where the set-up keeps its files, and how it clears them away. */
final class Folders {
    private static final String USERS = "used-by";

    private Folders() {}

    static Path home() {
        String chosen = System.getenv("DEMARCATE_HOME");
        if (chosen != null && !chosen.isEmpty()) return Installation.usable(chosen).toAbsolutePath();
        if (Lock.WINDOWS) return Paths.get(System.getenv("LOCALAPPDATA"), "Demarcate");
        return Installation.usable(System.getProperty("user.home")).resolve(".demarcate");
    }

    /** A new folder for micromamba, which on Windows cannot unpack below a path with accents. */
    static Path scratch(Path downloads) throws IOException {
        if (!Lock.WINDOWS || downloads.toString().matches("\\p{ASCII}*")) {
            return Files.createTempDirectory(downloads, "");
        }
        Path folder = Files.createTempDirectory(Paths.get(System.getenv("ProgramData")), "demarcate");
        // Other users may add files to folders there.
        AclFileAttributeView rights = Files.getFileAttributeView(folder, AclFileAttributeView.class);
        rights.setAcl(Collections.singletonList(AclEntry.newBuilder()
                .setType(AclEntryType.ALLOW)
                .setPrincipal(rights.getOwner())
                .setPermissions(AclEntryPermission.values())
                .setFlags(AclEntryFlag.FILE_INHERIT, AclEntryFlag.DIRECTORY_INHERIT)
                .build()));
        return folder;
    }

    /** Keeps {@code current} for the ImageJ with this jar, and removes what only it needed before. */
    static void claim(Path jar, List<Path> current) {
        try (DirectoryStream<Path> folders = Files.newDirectoryStream(home(), "{python,demarcate}-*")) {
            for (Path folder : current) note(jar, folder);
            for (Path folder : folders) {
                if (current.contains(folder) || !Files.deleteIfExists(noteOf(jar, folder))) continue;
                // This succeeds only if no other ImageJ has left a note.
                if (folder.resolve(USERS).toFile().delete()) discard(folder);
            }
        } catch (IOException readOnly) {
            // An administrator has set it up for everyone.
        }
    }

    /** Notes in a folder that the ImageJ with this jar needs it. */
    static void note(Path jar, Path folder) throws IOException {
        Files.createDirectories(folder.resolve(USERS));
        Files.write(noteOf(jar, folder), jar.toString().getBytes(StandardCharsets.UTF_8));
    }

    private static Path noteOf(Path jar, Path folder) {
        return folder.resolve(USERS).resolve(digest(jar.getParent().toString()));
    }

    /** Deletes as much of a folder as can be, its mark of being ready first. Links are not followed. */
    static void discard(Path folder) throws IOException {
        if (!Files.exists(folder, LinkOption.NOFOLLOW_LINKS)) return;
        folder.resolve(Setup.READY).toFile().delete();
        Files.walkFileTree(folder, new SimpleFileVisitor<Path>() {
            @Override
            public FileVisitResult visitFile(Path file, BasicFileAttributes attributes) {
                file.toFile().delete();
                return FileVisitResult.CONTINUE;
            }

            @Override
            public FileVisitResult postVisitDirectory(Path directory, IOException error) {
                return visitFile(directory, null);
            }
        });
    }

    static InputStream resource(String name) {
        return Folders.class.getResourceAsStream("setup/" + name);
    }

    /** Unpacks one of the jar's own zips. */
    static void unpack(String name, Path folder) throws IOException {
        try (ZipInputStream zip = new ZipInputStream(resource(name))) {
            for (ZipEntry entry = zip.getNextEntry(); entry != null; entry = zip.getNextEntry()) {
                Path file = folder.resolve(entry.getName());
                Files.createDirectories(file.getParent());
                Files.copy(zip, file);
                file.toFile().setExecutable(true);
            }
        }
    }

    /** Short, because paths on Windows end at 260 characters. */
    static String digest(String text) {
        return UUID.nameUUIDFromBytes(text.getBytes(StandardCharsets.UTF_8)).toString().substring(0, 8);
    }
}
