package org.demarcate;

import ij.ImagePlus;
import ij.gui.Roi;
import ij.util.Tools;
import java.awt.BorderLayout;
import java.awt.Button;
import java.awt.Choice;
import java.awt.Color;
import java.awt.GridLayout;
import java.awt.Label;
import java.awt.Panel;
import java.awt.TextField;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.StringJoiner;

/**
 * The cut-offs of several markers: the histograms of any two, and their scatter plot. The field
 * holds the cut-offs, as in "CD3=120,CD8=45", and the previewed outlines follow it.
 */
final class Gates extends Panel {
    private final Label tally = new Label("Measuring...");
    private final List<String> markers = new ArrayList<>();
    private final List<String> proposals = new ArrayList<>();
    private final List<double[]> columns = new ArrayList<>();
    private final Choice[] chosen = {new Choice(), new Choice()};
    private final Histogram[] histograms = new Histogram[2];
    private final Scatter scatter;
    private final ImagePlus image;
    private final TextField field;
    private final Color[] colours;
    private List<Roi> outlines = Collections.emptyList();
    private int[] rows = {};

    /** {@code colours} are Python's TYPE_COLOURS: each marker sets one of their index's four bits. */
    Gates(ImagePlus image, TextField field, Color[] colours) {
        super(new BorderLayout(8, 4));
        this.image = image;
        this.field = field;
        this.colours = colours;
        Panel left = new Panel(new GridLayout(2, 1, 0, 4));
        for (int axis = 0; axis < 2; axis++) left.add(histogramPanel(axis));
        scatter = new Scatter(histograms, (x, y) -> {
            moveTo(0, x);
            moveTo(1, y);
        });
        Button propose = new Button("Propose");
        propose.addActionListener(event -> write(proposals));
        field.addTextListener(event -> recolour());
        tally.setName("status");
        Panel below = new Panel(new BorderLayout());
        below.add(tally);
        below.add(propose, BorderLayout.EAST);
        add(left);
        add(scatter, BorderLayout.EAST);
        add(below, BorderLayout.SOUTH);
    }

    private Panel histogramPanel(int axis) {
        histograms[axis] = new Histogram(colours, fraction -> moveTo(axis, fraction));
        chosen[axis].setName(axis == 0 ? "marker x" : "marker y");
        chosen[axis].addItemListener(event -> choose());
        Panel panel = new Panel(new BorderLayout(0, 2));
        panel.add(chosen[axis], BorderLayout.NORTH);
        panel.add(histograms[axis]);
        return panel;
    }

    /** As in {@link Cutoff}. A marker that has no cut-off yet gets the proposed one. */
    void follow(String line, Message reply, List<Roi> drawn) {
        tally.setText(line);
        if (!reply.has("markers")) return;
        outlines = drawn;
        rows = reply.integers("rows");
        for (Message marker : reply.messages("markers")) {
            markers.add(marker.text("name"));
            proposals.add(marker.text("proposal"));
            columns.add(marker.numbers("values"));
        }
        for (int axis = 0; axis < 2; axis++) {
            markers.forEach(chosen[axis]::add);
            chosen[axis].select(axis);
        }
        List<String> cutoffs = read();
        for (int marker = 0; marker < markers.size(); marker++) {
            if (cutoffs.get(marker).isEmpty()) cutoffs.set(marker, proposals.get(marker));
        }
        write(cutoffs);
        choose();
    }

    /** Each marker's cut-off in the field, or an empty text. */
    private List<String> read() {
        List<String> cutoffs = new ArrayList<>(Collections.nCopies(markers.size(), ""));
        for (String item : field.getText().split(",")) {
            String[] pair = item.split("=");
            for (int marker = 0; marker < markers.size() && pair.length == 2; marker++) {
                if (markers.get(marker).equalsIgnoreCase(pair[0].trim())) cutoffs.set(marker, pair[1].trim());
            }
        }
        return cutoffs;
    }

    private void write(List<String> cutoffs) {
        StringJoiner text = new StringJoiner(",");
        for (int marker = 0; marker < markers.size(); marker++) {
            if (!cutoffs.get(marker).isEmpty()) text.add(markers.get(marker) + "=" + cutoffs.get(marker));
        }
        field.setText(text.toString());
    }

    private void choose() {
        for (int axis = 0; axis < 2; axis++) {
            int marker = chosen[axis].getSelectedIndex();
            histograms[axis].setColours(new Color[] {colours[0], colours[1 << marker % 4]});
            histograms[axis].setValues(columns.get(marker));
        }
        recolour();
    }

    private void moveTo(int axis, double fraction) {
        if (markers.isEmpty()) return;
        List<String> cutoffs = read();
        cutoffs.set(chosen[axis].getSelectedIndex(), histograms[axis].textAt(fraction));
        write(cutoffs);
    }

    private void recolour() {
        if (markers.isEmpty()) return;
        double[] cutoffs = read().stream().mapToDouble(Tools::parseDouble).toArray();
        int x = chosen[0].getSelectedIndex();
        int y = chosen[1].getSelectedIndex();
        Color[] types = new Color[columns.get(0).length];
        int[] quadrants = new int[4];
        for (int row = 0; row < types.length; row++) {
            int index = 0;
            for (int marker = 0; marker < cutoffs.length; marker++) {
                if (columns.get(marker)[row] >= cutoffs[marker]) index |= 1 << marker % 4;
            }
            types[row] = colours[index];
            quadrants[(columns.get(x)[row] >= cutoffs[x] ? 0 : 2) + (columns.get(y)[row] >= cutoffs[y] ? 0 : 1)]++;
        }
        for (int i = 0; i < rows.length; i++) outlines.get(i).setStrokeColor(types[rows[i]]);
        image.draw();
        histograms[0].setCutoff(cutoffs[x]);
        histograms[1].setCutoff(cutoffs[y]);
        String[] names = {markers.get(x), markers.get(y)};
        scatter.plot(names, new double[][] {columns.get(x), columns.get(y)}, new double[] {cutoffs[x], cutoffs[y]}, types);
        StringJoiner line = new StringJoiner(",   ");
        for (int i = 0; i < 4; i++) {
            line.add(quadrants[i] + " " + names[0] + "+-".charAt(i / 2) + " " + names[1] + "+-".charAt(i % 2));
        }
        tally.setText(line.toString());
    }
}
