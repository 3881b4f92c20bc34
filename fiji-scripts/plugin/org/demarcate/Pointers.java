package org.demarcate;

import ij.ImagePlus;
import ij.WindowManager;
import ij.gui.ImageCanvas;
import ij.measure.ResultsTable;
import ij.text.TextPanel;
import ij.text.TextWindow;
import java.awt.Canvas;
import java.awt.Component;
import java.awt.Window;
import java.awt.event.MouseAdapter;
import java.awt.event.MouseEvent;
import java.util.Arrays;
import java.util.function.Consumer;

/** Tells Python of a click on a table's row or in a lineage, so that it can show that object. */
final class Pointers extends MouseAdapter {
    private final Consumer<MouseEvent> onClick;

    private Pointers(Consumer<MouseEvent> onClick) {
        this.onClick = onClick;
    }

    @Override
    public void mouseReleased(MouseEvent event) {
        if (event.getButton() == MouseEvent.BUTTON1) onClick.accept(event);
    }

    private static boolean isWatched(Component part) {
        return Arrays.stream(part.getMouseListeners()).anyMatch(each -> each instanceof Pointers);
    }

    /** Listens to the table of this title, unless it does so already. */
    static void watchTable(String title) {
        Window window = WindowManager.getWindow(title);
        if (!(window instanceof TextWindow)) return;
        TextPanel panel = ((TextWindow) window).getTextPanel();
        for (Component part : panel.getComponents()) {
            if (part instanceof Canvas && !isWatched(part)) part.addMouseListener(new Pointers(event -> showRow(panel)));
        }
    }

    private static void showRow(TextPanel panel) {
        ResultsTable table = panel.getResultsTable();
        int row = panel.getSelectionStart();
        if (row != panel.getSelectionEnd() || table == null || row < 0 || row >= table.size() || table.getLabel(row) == null) return;
        Message numbers = new Message();
        for (String name : table.getHeadings()) {
            if (!name.equals("Label")) numbers.put(name, table.getValue(name, row));
        }
        send(new Message("request", "row", "label", table.getLabel(row), "numbers", numbers), null);
    }

    /** Listens to {@code lineage}, if that is what it is to {@code movie}. */
    static void watchPicture(ImagePlus movie, ImagePlus lineage) {
        ImageCanvas canvas = lineage.getCanvas();
        if (canvas == null || movie.getProperty("demarcate.lineages") != lineage || isWatched(canvas)) return;
        canvas.addMouseListener(new Pointers(event -> send(
                new Message("request", "lineage", "x", canvas.offScreenX(event.getX()), "y", canvas.offScreenY(event.getY())), movie)));
    }

    static boolean isLineage(ImagePlus image) {
        return isWatched(image.getCanvas());
    }

    private static void send(Message request, ImagePlus image) {
        new Thread(() -> Bridge.quietly(request, new Host(image)), "Demarcate pointer").start();
    }
}
