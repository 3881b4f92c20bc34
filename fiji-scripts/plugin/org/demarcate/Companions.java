package org.demarcate;

import ij.io.DirectoryChooser;
import java.awt.BorderLayout;
import java.awt.Button;
import java.awt.Choice;
import java.awt.Component;
import java.awt.Dialog;
import java.awt.FileDialog;
import java.awt.Panel;
import java.awt.TextField;

/** What stands beside a dialog's text field, and fills it in. */
final class Companions {
    private Companions() {}

    /** {@code kind} is "folder", "file" or "new file". */
    static Component withBrowse(TextField field, Dialog dialog, String title, String kind) {
        Button browse = new Button("Browse");
        browse.addActionListener(event -> {
            String path = kind.equals("folder") ? new DirectoryChooser(title).getDirectory() : chooseFile(dialog, title, kind);
            if (path != null) field.setText(path);
        });
        return beside(field, browse);
    }

    private static String chooseFile(Dialog dialog, String title, String kind) {
        FileDialog chooser = new FileDialog(dialog, title, kind.equals("file") ? FileDialog.LOAD : FileDialog.SAVE);
        chooser.setVisible(true);
        return chooser.getFile() == null ? null : chooser.getDirectory() + chooser.getFile();
    }

    /** The first of {@code suggestions} is the list's caption, and empties the field. */
    static Component withSuggestions(TextField field, String[] suggestions) {
        if (suggestions.length == 0) return field;
        Choice list = new Choice();
        for (String item : suggestions) list.add(item);
        list.addItemListener(event -> {
            field.setText(list.getSelectedIndex() == 0 ? "" : list.getSelectedItem());
            list.select(0);
        });
        return beside(field, list);
    }

    private static Panel beside(TextField field, Component companion) {
        Panel panel = new Panel(new BorderLayout(2, 0));
        panel.add(field);
        panel.add(companion, BorderLayout.EAST);
        return panel;
    }
}
