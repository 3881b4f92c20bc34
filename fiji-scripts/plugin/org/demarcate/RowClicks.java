package org.demarcate;

import ij.IJ;
import ij.WindowManager;
import ij.measure.ResultsTable;
import ij.text.TextPanel;
import ij.text.TextWindow;
import java.awt.Canvas;
import java.awt.Component;
import java.awt.Window;
import java.awt.event.MouseAdapter;
import java.awt.event.MouseEvent;
import java.util.Arrays;

/** Tells Python which row of a table was clicked, so that it can show that row's object. */
final class RowClicks extends MouseAdapter {
    private final TextPanel panel;

    private RowClicks(TextPanel panel) {
        this.panel = panel;
    }

    /** Listens to the table of this title, unless it does so already. */
    static void watch(String title) {
        Window window = WindowManager.getWindow(title);
        if (!(window instanceof TextWindow)) return;
        TextPanel panel = ((TextWindow) window).getTextPanel();
        for (Component part : panel.getComponents()) {
            boolean watched = Arrays.stream(part.getMouseListeners()).anyMatch(each -> each instanceof RowClicks);
            if (part instanceof Canvas && !watched) part.addMouseListener(new RowClicks(panel));
        }
    }

    @Override
    public void mouseReleased(MouseEvent event) {
        ResultsTable table = panel.getResultsTable();
        int row = panel.getSelectionStart();
        if (event.getButton() != MouseEvent.BUTTON1 || row != panel.getSelectionEnd()) return;
        if (table == null || row < 0 || row >= table.size() || table.getLabel(row) == null) return;
        Message request = new Message("row", table.getLabel(row));
        for (String name : table.getHeadings()) {
            if (!name.equals("Label")) request.add(name, table.getValue(name, row));
        }
        new Thread(() -> show(request), "Demarcate row").start();
    }

    private static void show(Message request) {
        try {
            Message reply = Bridge.converse(request, new Host(null));
            if (!reply.text().equals("done")) throw new Failure(reply.text());
        } catch (Failure failure) {
            IJ.showStatus("Demarcate: " + failure.getMessage());
        }
    }
}
