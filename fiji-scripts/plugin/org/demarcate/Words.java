package org.demarcate;

import ij.Prefs;
import java.awt.Color;
import java.awt.Dimension;
import java.awt.Font;
import javax.swing.JScrollPane;
import javax.swing.JTextArea;

/** Text in a dialog. It wraps, and a long one scrolls, so that it never moves OK out of sight. */
final class Words extends JScrollPane {
    private static final int WIDTH = 440, MOST_LINES = 4;

    private final JTextArea area = new JTextArea();

    /** With 0 {@code lines}, it takes as many as the text needs. */
    Words(String name, String text, Color colour, int lines) {
        super(VERTICAL_SCROLLBAR_AS_NEEDED, HORIZONTAL_SCROLLBAR_NEVER);
        area.setName(name);
        area.setFont(new Font(Font.SANS_SERIF, Font.PLAIN, (int) (12 * Prefs.getGuiScale())));
        area.setForeground(colour);
        area.setEditable(false);
        area.setFocusable(false);
        area.setLineWrap(true);
        area.setWrapStyleWord(true);
        area.setOpaque(false);
        setText(text);
        setViewportView(area);
        getViewport().setOpaque(false);
        setOpaque(false);
        setBorder(null);
        area.setSize(width(), Short.MAX_VALUE);
        int line = area.getFontMetrics(area.getFont()).getHeight();
        int height = lines > 0 ? lines * line : Math.min(area.getPreferredSize().height, MOST_LINES * line);
        setPreferredSize(new Dimension(width(), height + 2));
    }

    static int width() {
        return (int) (WIDTH * Prefs.getGuiScale());
    }

    void setText(String text) {
        area.setText(text);
        area.setCaretPosition(0);
    }
}
