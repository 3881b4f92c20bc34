package org.demarcate;

import ij.IJ;
import ij.ImagePlus;
import ij.gui.GenericDialog;
import ij.gui.HTMLDialog;
import ij.gui.NonBlockingGenericDialog;
import java.awt.BorderLayout;
import java.awt.Button;
import java.awt.Checkbox;
import java.awt.Choice;
import java.awt.Color;
import java.awt.Component;
import java.awt.Dimension;
import java.awt.FileDialog;
import java.awt.FlowLayout;
import java.awt.Font;
import java.awt.GridBagConstraints;
import java.awt.Insets;
import java.awt.Label;
import java.awt.Panel;
import java.awt.TextArea;
import java.awt.TextField;
import java.awt.event.ActionEvent;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;

/** A dialog that Python has described (demarcate/imagej/forms.py). It leaves ImageJ usable. */
final class Form {
    private static final int LONG_FIELD = 24;

    private final Map<String, Supplier<Object>> values = new LinkedHashMap<>();
    private final Map<String, Component> fields = new LinkedHashMap<>();
    private final Pages pages = new Pages();
    private final GenericDialog dialog;
    private final ImagePlus image;
    private final Caller caller;
    /** Python's own note of what it asked, which goes back with the answers. */
    private final Message state;

    private Column column;
    private Checkbox previewTick;
    private Preview preview;
    private Buttons buttonRow;
    private String captions;
    private Runnable onChange = () -> {};
    /** What a button that has closed the dialog asks for, in place of OK or Cancel. */
    private volatile Message instead;

    Form(Message description, ImagePlus image, Caller caller) {
        this.image = image;
        this.caller = caller;
        String title = description.text("title");
        state = description.get("state");
        String help = description.text("help");
        dialog = new NonBlockingGenericDialog(title) {
            /** ImageJ's own help box would open behind this dialog. */
            @Override
            public void actionPerformed(ActionEvent event) {
                if (!"Help".equals(event.getActionCommand())) super.actionPerformed(event);
                else new HTMLDialog(title + " Help", help, false).setAlwaysOnTop(true);
            }
        };
        dialog.addHelp(help);
        for (Message row : description.messages("rows")) {
            add(row.text("kind"), row.text("name"), row.text("label"), row.text("value"), row.texts("choices"));
        }
    }

    /** Waits for the user, and returns the request to send, or null after Cancel. */
    Message ask() {
        IJ.showStatus("");
        dialog.showDialog();
        if (preview != null) preview.close();
        return dialog.wasOKed() ? answers("ok") : instead;
    }

    private Message answers(String button) {
        Message answers = new Message();
        values.forEach((name, value) -> answers.put(name, Objects.toString(value.get(), "")));
        return new Message("request", "dialog", "state", state, "button", button, "answers", answers);
    }

    private void add(String kind, String name, String label, String value, String[] choices) {
        switch (kind) {
            case "note": addAcross(new Words("note", label, Color.BLACK, 0)); break;
            case "error": addAcross(new Words("error", label, Color.RED.darker(), 0)); break;
            case "settings": addSettings(); break;
            case "preview": addPreview(label); break;
            case "cutoff": addCutoff(name, value, choices); break;
            case "advice": addAdvice(label, name); break;
            case "buttons": addButtons(label, name, choices); break;
            case "page": addPage(name, label, Boolean.parseBoolean(value)); break;
            case "heading": column.addHeading(bold(new Label(label))); break;
            case "tick": column.addTick(tick(name, label, value)); break;
            case "choice": column.addField(label, choice(name, value, choices)); break;
            case "number": column.addField(label, text(name, value, 7)); break;
            case "slider": column.addField(label, new Slider(text(name, value, 4), choices)); break;
            case "text": column.addField(label, Companions.withSuggestions(text(name, value, choices.length > 0 ? 9 : LONG_FIELD), choices)); break;
            default: column.addField(label, Companions.withBrowse(text(name, value, LONG_FIELD), dialog, label, kind));
        }
    }

    private Component addAcross(Component component) {
        Panel row = new Panel(new BorderLayout());
        row.add(component);
        dialog.addPanel(row, GridBagConstraints.WEST, new Insets(2, 0, 2, 0));
        return component;
    }

    private void addPage(String name, String caption, boolean isShown) {
        if (column == null) addAcross(pages);
        column = new Column();
        pages.addPage(name, caption, column.panel, isShown);
    }

    private void addSettings() {
        Panel row = new Panel(new FlowLayout(FlowLayout.LEFT, 3, 0));
        for (String verb : new String[] {"Load", "Save"}) {
            Button button = new Button(verb + " Settings...");
            button.addActionListener(event -> {
                FileDialog chooser = new FileDialog(dialog, verb + " Settings", verb.equals("Load") ? FileDialog.LOAD : FileDialog.SAVE);
                chooser.setFile("settings.json");
                chooser.setVisible(true);
                if (chooser.getFile() == null) return;
                instead = answers(verb.equals("Load") ? "load" : "save").put("file", chooser.getDirectory() + chooser.getFile());
                dialog.windowClosing(null);
            });
            row.add(button);
        }
        addAcross(row);
    }

    /** Each button tells Python, and turns the preview on. The field {@code captions} names them. */
    private void addButtons(String label, String captions, String[] buttons) {
        this.captions = captions;
        buttonRow = new Buttons(label, buttons, pressed -> {
            previewTick.setState(true);
            Message scribble = new Message("request", "run", "entry", "classify", "values", new Message("scribble", pressed));
            preview.show(answers("preview"), scribble, caller);
        });
        addAcross(buttonRow);
    }

    private void addPreview(String label) {
        previewTick = watched("preview", new Checkbox(label));
        previewTick.addItemListener(event -> onChange.run());
        Words status = new Words("status", "", Color.BLACK, 2);
        Panel row = new Panel(new BorderLayout(8, 0));
        Panel corner = new Panel(new FlowLayout(FlowLayout.LEFT, 0, 0));
        corner.add(previewTick);
        row.add(corner, BorderLayout.WEST);
        row.add(status);
        addAcross(row).setPreferredSize(status.getPreferredSize());
        preview = new Preview(image, dialog, (line, reply, drawn) -> status.setText(line));
        onChange = () -> preview.show(previewTick.getState() ? answers("preview") : null, null);
    }

    /** A histogram that works the list {@code column} and the field {@code cutoff}, which are above it. */
    private void addCutoff(String column, String cutoff, String[] colours) {
        Cutoff panel = new Cutoff(image, (Choice) fields.get(column), (TextField) fields.get(cutoff), colours);
        addAcross(panel);
        preview = new Preview(image, dialog, panel::follow);
        preview.show(answers("advice"), null);
    }

    /** Lines that follow the answers, and a button that puts Python's proposal in the field {@code target}. */
    private void addAdvice(String label, String target) {
        TextArea lines = new TextArea("", 4, 1, TextArea.SCROLLBARS_VERTICAL_ONLY);
        lines.setEditable(false);
        lines.setName("status");
        Button accept = new Button(label);
        accept.addActionListener(event -> ((TextField) fields.get(target)).setText(accept.getActionCommand()));
        Panel row = new Panel(new BorderLayout(0, 4));
        row.add(lines);
        row.add(accept, BorderLayout.SOUTH);
        addAcross(row).setPreferredSize(new Dimension(Words.width(), 120));
        preview = new Preview(null, dialog, (line, reply, drawn) -> {
            lines.setText(line);
            accept.setEnabled(reply.has("proposal"));
            accept.setActionCommand(reply.text("proposal"));
        });
        onChange = () -> preview.show(answers("advice"), null);
        onChange.run();
    }

    private Component bold(Component component) {
        Font font = dialog.getFont();
        component.setFont(font == null ? new Font(Font.SANS_SERIF, Font.BOLD, 12) : font.deriveFont(Font.BOLD));
        return component;
    }

    private <T extends Component> T watched(String name, T component) {
        component.setName(name);
        fields.put(name, component);
        component.addKeyListener(dialog);
        return component;
    }

    private Checkbox tick(String name, String label, String value) {
        Checkbox tick = watched(name, new Checkbox(label, Boolean.parseBoolean(value)));
        tick.addItemListener(event -> onChange.run());
        values.put(name, tick::getState);
        return tick;
    }

    private Choice choice(String name, String value, String[] choices) {
        Choice choice = watched(name, new Choice());
        for (String item : choices) choice.add(item);
        choice.select(value);
        choice.addItemListener(event -> onChange.run());
        values.put(name, choice::getSelectedItem);
        return choice;
    }

    private TextField text(String name, String value, int width) {
        TextField field = watched(name, new TextField(value, width));
        if (IJ.isLinux()) field.setBackground(Color.WHITE);
        field.addTextListener(event -> onChange.run());
        if (name.equals(captions)) buttonRow.follow(field);
        values.put(name, field::getText);
        return field;
    }
}
