package org.demarcate;

import ij.IJ;
import ij.gui.GenericDialog;
import ij.gui.NonBlockingGenericDialog;
import ij.plugin.BrowserLauncher;
import java.awt.Desktop;
import java.io.File;
import java.io.IOException;

/** Says how a folder's run went, and offers to open its page. */
final class Report {
    private Report() {}

    /** Returns at once, so that other commands can run while the question is open. */
    static void offer(String title, String message, String path) {
        new Thread(() -> {
            GenericDialog dialog = new NonBlockingGenericDialog(title);
            dialog.addMessage(message);
            dialog.setOKLabel("Open Report");
            dialog.setCancelLabel("Close");
            dialog.showDialog();
            if (dialog.wasOKed()) open(new File(path));
        }, "Demarcate report").start();
    }

    private static void open(File page) {
        try {
            // On Linux, Java's own way needs GNOME's libraries.
            if (IJ.isLinux()) BrowserLauncher.openURL(page.toPath().toUri().toASCIIString());
            else Desktop.getDesktop().open(page);
        } catch (IOException | RuntimeException error) {
            IJ.log("Demarcate: No browser could be started. Open " + page + " yourself.");
        }
    }
}
