package org.demarcate;

import java.awt.BorderLayout;
import java.awt.Button;
import java.awt.Color;
import java.awt.FlowLayout;
import java.awt.Panel;
import java.awt.Window;
import java.util.LinkedHashMap;
import java.util.Map;
import javax.swing.SwingUtilities;

/** A dialog's pages. One is shown at a time, under a row of buttons that lead to the others. */
final class Pages extends Panel {
    private final Panel tabs = new Panel(new FlowLayout(FlowLayout.LEFT, 3, 0));
    private final Panel body = new Panel(new FlowLayout(FlowLayout.LEFT, 0, 0));
    private final Map<Button, Panel> pages = new LinkedHashMap<>();

    Pages() {
        super(new BorderLayout(0, 8));
        add(tabs, BorderLayout.NORTH);
        add(body);
    }

    void addPage(String name, String caption, Panel page, boolean isShown) {
        Button tab = new Button(caption);
        tab.setName(name);
        tab.addActionListener(event -> turnTo(tab));
        tabs.add(tab);
        body.add(page);
        pages.put(tab, page);
        tabs.setVisible(pages.size() > 1);
        page.setVisible(false);
        if (isShown || pages.size() == 1) turnTo(tab);
    }

    private void turnTo(Button chosen) {
        pages.forEach((tab, page) -> {
            page.setVisible(tab == chosen);
            tab.setBackground(tab == chosen ? Color.WHITE : getBackground());
        });
        Window dialog = SwingUtilities.getWindowAncestor(this);
        if (dialog != null && dialog.isShowing()) dialog.pack();
    }
}
