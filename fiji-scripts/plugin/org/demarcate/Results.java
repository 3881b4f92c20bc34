package org.demarcate;

import ij.IJ;
import ij.ImagePlus;
import ij.WindowManager;
import ij.measure.ResultsTable;
import ij.plugin.filter.Analyzer;
import ij.text.TextPanel;
import ij.text.TextWindow;
import java.awt.Window;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;

/** ImageJ's tables. Macros can read the one called Results with or without its window. */
final class Results {
    private Results() {}

    private static ResultsTable named(String title) {
        if (title.equals("Results")) return Analyzer.getResultsTable();
        ResultsTable open = IJ.getInstance() == null ? null : ResultsTable.getResultsTable(title);
        return open == null ? new ResultsTable() : open;
    }

    /** For each row, its label and its numbers in the named columns. */
    static List<Object> list(String title, String[] columns) {
        ResultsTable table = named(title);
        List<Object> rows = new ArrayList<>();
        for (int row = 0; row < table.size(); row++) {
            List<Object> cells = new ArrayList<>();
            cells.add(Objects.toString(table.getLabel(row), ""));
            for (String name : columns) cells.add(table.columnExists(name) ? table.getValue(name, row) : Double.NaN);
            rows.add(cells);
        }
        return rows;
    }

    /** Deletes rows, which are named in ascending order, and appends others. */
    static void edit(Message call, ImagePlus source) {
        String title = call.text("title");
        ResultsTable table = named(title);
        int[] removed = call.integers("removed");
        if (removed.length == table.size()) table.reset();
        else for (int i = removed.length - 1; i >= 0; i--) table.deleteRow(removed[i]);
        append(table, call);
        show(table, title, source);
    }

    /** Writes columns into these rows of the Results table. */
    static void update(int[] rows, Message columns) {
        ResultsTable table = Analyzer.getResultsTable();
        for (String name : columns.names()) {
            if (!table.columnExists(name)) blank(table, name, 0, table.size());
            fill(table, name, rows, columns);
        }
        show(table, "Results", null);
    }

    /** Shows rows in a window of their own, which replaces one of the same title, in front or where that is. */
    static void show(Message call, ImagePlus source) {
        String title = call.text("title");
        ResultsTable table = new ResultsTable();
        append(table, call);
        Window window = WindowManager.getWindow(title);
        if (!call.flag("behind") || !(window instanceof TextWindow)) {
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
        int count = call.integer("count");
        String label = call.text("label");
        Message columns = call.get("columns");
        String[] headings = table.getHeadings();
        for (int row = first; row < first + count; row++) {
            table.incrementCounter();
            if (!label.isEmpty()) table.setLabel(label, row);
        }
        for (String name : headings) {
            if (!name.equals("Label")) blank(table, name, first, table.size());
        }
        for (String name : columns.names()) {
            if (!Arrays.asList(headings).contains(name)) blank(table, name, 0, first);
            fill(table, name, IntStream.range(first, first + count).toArray(), columns);
        }
    }

    /** ImageJ would put zeros in cells that nobody measured. */
    private static void blank(ResultsTable table, String name, int from, int to) {
        for (int row = from; row < to; row++) table.setValue(name, row, Double.NaN);
    }

    private static void fill(ResultsTable table, String name, int[] rows, Message columns) {
        if (columns.get(name) instanceof List) {
            String[] texts = columns.texts(name);
            for (int i = 0; i < rows.length; i++) table.setValue(name, rows[i], texts[i]);
        } else {
            double[] numbers = columns.numbers(name);
            for (int i = 0; i < rows.length; i++) table.setValue(name, rows[i], numbers[i]);
        }
    }
}
