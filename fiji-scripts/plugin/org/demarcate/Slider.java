package org.demarcate;

import ij.util.Tools;
import java.awt.BorderLayout;
import java.awt.Dimension;
import java.awt.GridBagLayout;
import java.awt.Panel;
import java.awt.Scrollbar;
import java.awt.TextField;

/** A bar between two ends, beside the field that holds its number. */
final class Slider extends Panel {
    private static final int STEPS = 20;

    Slider(TextField field, String[] ends) {
        super(new BorderLayout(4, 0));
        double low = Double.parseDouble(ends[0]);
        double step = (Double.parseDouble(ends[1]) - low) / STEPS;
        Scrollbar bar = new Scrollbar(Scrollbar.HORIZONTAL, 0, 1, 0, STEPS + 1);
        bar.setPreferredSize(new Dimension(150, 16));
        Panel centred = new Panel(new GridBagLayout());
        centred.add(bar);
        Runnable follow = () -> {
            double value = Tools.parseDouble(field.getText().replace(',', '.'));
            if (!Double.isNaN(value)) bar.setValue((int) Math.round((value - low) / step));
        };
        follow.run();
        field.addTextListener(event -> follow.run());
        bar.addAdjustmentListener(event -> field.setText("" + Math.round(1000 * (low + step * bar.getValue())) / 1000.0));
        add(centred);
        add(field, BorderLayout.EAST);
    }
}
