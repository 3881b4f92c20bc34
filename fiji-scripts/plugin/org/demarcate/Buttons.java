package org.demarcate;

import java.awt.Button;
import java.awt.Color;
import java.awt.FlowLayout;
import java.awt.Label;
import java.awt.Panel;
import java.awt.TextField;
import java.awt.Window;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import javax.swing.SwingUtilities;

/** A dialog's row of buttons. Each is described by its name, and perhaps a colour: "2 #e69f00". */
final class Buttons extends Panel {
    private static final int LONGEST_CAPTION = 8;

    private final List<Button> coloured = new ArrayList<>();

    Buttons(String label, String[] descriptions, Consumer<String> onPress) {
        super(new FlowLayout(FlowLayout.LEFT, 3, 0));
        add(new Label(label));
        for (String description : descriptions) {
            String[] parts = description.split(" ");
            Button button = new Button(parts[0]);
            button.setName(parts[0]);
            button.addActionListener(event -> onPress.accept(parts[0]));
            add(button);
            if (parts.length == 1) continue;
            button.setBackground(Color.decode(parts[1]));
            coloured.add(button);
        }
    }

    /** The coloured buttons show the items of the list in {@code field}. */
    void follow(TextField field) {
        caption(field.getText());
        field.addTextListener(event -> caption(field.getText()));
    }

    private void caption(String list) {
        String[] items = list.split("[,;]");
        for (int i = 0; i < coloured.size(); i++) {
            Button button = coloured.get(i);
            String item = i < items.length ? items[i].trim() : "";
            button.setLabel(item.isEmpty() ? button.getName() : item.substring(0, Math.min(item.length(), LONGEST_CAPTION)));
            button.invalidate();
        }
        Window dialog = SwingUtilities.getWindowAncestor(this);
        if (dialog != null && dialog.isShowing()) dialog.pack();
    }
}
