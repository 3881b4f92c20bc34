package org.demarcate;

import ij.IJ;
import ij.ImagePlus;
import ij.WindowManager;
import ij.measure.ResultsTable;
import ij.plugin.filter.Analyzer;
import ij.text.TextPanel;
import ij.text.TextWindow;
import java.awt.Window;
import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.util.Arrays;
import java.util.stream.IntStream;

/** ImageJ's tables. Macros can read the one called Results with or without its window. */
final class Results {
    private Results() {}

    private static ResultsTable named(String title) {
        if (title.equals("Results")) return Analyzer.getResultsTable();
        ResultsTable open = IJ.getInstance() == null ? null : ResultsTable.getResultsTable(title);
        return open == null ? new ResultsTable() : open;
    }

    /** Adds, for each row, its label and its numbers in the named columns. */
    static void list(String title, String[] columns, Message result) {
        ResultsTable table = named(title);
        for (int row = 0; row < table.size(); row++) {
            result.add(table.getLabel(row));
            for (String name : columns) result.add(table.columnExists(name) ? table.getValue(name, row) : Double.NaN);
        }
    }

    /**
     * Takes a title and the rows to delete (in ascending order), and appends others. The call goes on
     * with the new rows' count and label, and for each column its name, whether it is text, and its cells.
     */
    static void edit(Message call, ImagePlus source) {
        String title = call.text();
        ResultsTable table = named(title);
        int[] removed = call.integers();
        if (removed.length == table.size()) table.reset();
        else for (int i = removed.length - 1; i >= 0; i--) table.deleteRow(removed[i]);
        append(table, call);
        show(table, title, source);
    }

    /** Takes rows of the Results table, and columns as in {@link #edit}. */
    static void update(Message call) {
        ResultsTable table = Analyzer.getResultsTable();
        int[] rows = call.integers();
        while (call.hasMore()) {
            String name = call.text();
            if (!table.columnExists(name)) blank(table, name, 0, table.size());
            fill(table, name, rows, call);
        }
        show(table, "Results", null);
    }

    /** Shows rows in a window of their own, which replaces one of the same title, in front or where that is. */
    static void show(Message call, ImagePlus source) {
        String title = call.text();
        boolean staysBehind = call.flag();
        ResultsTable table = new ResultsTable();
        append(table, call);
        Window window = WindowManager.getWindow(title);
        if (!staysBehind || !(window instanceof TextWindow)) {
            show(table, title, source);
            return;
        }
        TextPanel panel = ((TextWindow) window).getTextPanel();
        panel.setColumnHeadings(table.getColumnHeadings());
        panel.setResultsTable(table);
        for (int row = 0; row < table.size(); row++) panel.appendWithoutUpdate(table.getRowAsString(row));
        panel.updateDisplay();
    }

    private static void show(ResultsTable table, String title, ImagePlus source) {
        if (IJ.getInstance() == null) return;
        boolean isNew = WindowManager.getWindow(title) == null;
        // ImageJ takes a table with one more row for the old one with a row added, and draws only that.
        if (!isNew && title.equals("Results")) IJ.setColumnHeadings(table.getColumnHeadings());
        table.show(title);
        Window window = WindowManager.getWindow(title);
        boolean covers = window != null && source != null && source.getWindow() != null
                && window.getBounds().intersects(source.getWindow().getBounds());
        if (isNew && covers) Images.place(window, source.getWindow());
        // A macro's saveAs("Results") takes the table in front, which is to be the last one filled.
        if (!title.equals("Results")) Images.awaitFocus(window);
        else if (WindowManager.getFrontWindow() instanceof TextWindow) WindowManager.setWindow(WindowManager.getFrame(title));
        Pointers.watchTable(title);
    }

    private static void append(ResultsTable table, Message call) {
        int first = table.size();
        int count = call.integer();
        String label = call.text();
        String[] headings = table.getHeadings();
        for (int row = first; row < first + count; row++) {
            table.incrementCounter();
            if (!label.isEmpty()) table.setLabel(label, row);
        }
        for (String name : headings) {
            if (!name.equals("Label")) blank(table, name, first, table.size());
        }
        while (call.hasMore()) {
            String name = call.text();
            if (!Arrays.asList(headings).contains(name)) blank(table, name, 0, first);
            fill(table, name, IntStream.range(first, first + count).toArray(), call);
        }
    }

    /** ImageJ would put zeros in cells that nobody measured. */
    private static void blank(ResultsTable table, String name, int from, int to) {
        for (int row = from; row < to; row++) table.setValue(name, row, Double.NaN);
    }

    private static void fill(ResultsTable table, String name, int[] rows, Message call) {
        if (call.flag()) {
            String[] texts = call.texts();
            for (int i = 0; i < rows.length; i++) table.setValue(name, rows[i], texts[i]);
        } else {
            DoubleBuffer numbers = ByteBuffer.wrap(call.bytes()).asDoubleBuffer();
            for (int row : rows) table.setValue(name, row, numbers.get());
        }
    }
}
