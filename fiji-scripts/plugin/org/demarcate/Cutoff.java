package org.demarcate;

import ij.ImagePlus;
import ij.gui.Roi;
import ij.util.Tools;
import java.awt.BorderLayout;
import java.awt.Button;
import java.awt.Choice;
import java.awt.Color;
import java.awt.Label;
import java.awt.Panel;
import java.awt.Scrollbar;
import java.awt.TextField;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/**
 * A histogram with a slider that recolours the previewed outlines. Python sends every column
 * once (demarcate/imagej/cutoff.py), so that the colours keep up with the mouse.
 */
final class Cutoff extends Panel {
    private static final int STEPS = 400;

    private final Scrollbar bar = new Scrollbar(Scrollbar.HORIZONTAL, 0, 1, 0, STEPS + 1);
    private final Label tally = new Label("Measuring...");
    private final List<double[]> columns = new ArrayList<>();
    private final List<String> proposals = new ArrayList<>();
    private final ImagePlus image;
    private final Choice column;
    private final TextField field;
    private final Color[] colours;
    private final Histogram histogram;
    /** For several markers, it takes the place of all else. */
    private final Gates gates;
    private List<Roi> outlines = Collections.emptyList();
    private int[] rows = {};

    /** {@code colours} are those of the negative and of the positive objects, or of all types. */
    Cutoff(ImagePlus image, Choice column, TextField field, String[] colours) {
        super(new BorderLayout(0, 2));
        this.image = image;
        this.column = column;
        this.field = field;
        this.colours = Arrays.stream(colours).map(Color::decode).toArray(Color[]::new);
        histogram = new Histogram(this.colours, this::moveTo);
        gates = colours.length > 2 ? new Gates(image, field, this.colours) : null;
        if (gates != null) {
            add(gates);
            return;
        }
        Button propose = new Button("Propose");
        propose.addActionListener(event -> choose(true));
        column.addItemListener(event -> choose(true));
        field.addTextListener(event -> recolour());
        bar.addAdjustmentListener(event -> moveTo(event.getValue() / (double) STEPS));
        bar.setName("slider");
        tally.setName("status");
        Panel below = new Panel(new BorderLayout(0, 4));
        below.add(bar, BorderLayout.NORTH);
        below.add(tally);
        below.add(propose, BorderLayout.EAST);
        add(histogram);
        add(below, BorderLayout.SOUTH);
    }

    /** Takes a preview's line and its reply, and the ROIs that it drew. */
    void follow(String line, Message reply, List<Roi> drawn) {
        if (gates != null) {
            gates.follow(line, reply, drawn);
            return;
        }
        tally.setText(line);
        if (!reply.has("markers")) return;
        outlines = drawn;
        rows = reply.integers("rows");
        String chosen = column.getSelectedItem();
        column.removeAll();
        for (Message marker : reply.messages("markers")) {
            column.add(marker.text("name"));
            proposals.add(marker.text("proposal"));
            columns.add(marker.numbers("values"));
        }
        column.select(chosen);
        choose(field.getText().trim().isEmpty());
    }

    private void choose(boolean propose) {
        if (columns.isEmpty()) return;
        histogram.setValues(columns.get(column.getSelectedIndex()));
        if (propose) field.setText(proposals.get(column.getSelectedIndex()));
        recolour();
    }

    private void moveTo(double fraction) {
        if (!columns.isEmpty()) field.setText(histogram.textAt(fraction));
    }

    private void recolour() {
        double cutoff = Tools.parseDouble(field.getText().trim().replace(',', '.'));
        if (columns.isEmpty() || Double.isNaN(cutoff)) return;
        double[] values = columns.get(column.getSelectedIndex());
        for (int i = 0; i < rows.length; i++) outlines.get(i).setStrokeColor(colours[values[rows[i]] >= cutoff ? 1 : 0]);
        image.draw();
        histogram.setCutoff(cutoff);
        if (!bar.getValueIsAdjusting()) bar.setValue((int) Math.round(STEPS * histogram.fractionOf(cutoff)));
        long known = Arrays.stream(values).filter(value -> !Double.isNaN(value)).count();
        long positive = Arrays.stream(values).filter(value -> value >= cutoff).count();
        tally.setText(String.format("%d of %d positive (%.1f %%)", positive, known, 100.0 * positive / known));
    }
}
