package org.demarcate;

import java.awt.Canvas;
import java.awt.Color;
import java.awt.Dimension;
import java.awt.Graphics;
import java.awt.event.MouseAdapter;
import java.awt.event.MouseEvent;
import java.util.function.BiConsumer;

/** Two markers against each other, with a dot for each cell and a cross at their cut-offs. */
final class Scatter extends Canvas {
    private static final int MARGIN = 20;

    private final Histogram[] axes;
    private double[][] values = {{}, {}};
    private double[] cutoffs = {Double.NaN, Double.NaN};
    private String[] names = {"", ""};
    private Color[] colours = {};

    /** It has the axes of the two histograms. {@code onDrag} is told where on them the mouse is. */
    Scatter(Histogram[] axes, BiConsumer<Double, Double> onDrag) {
        this.axes = axes;
        setName("scatter");
        setPreferredSize(new Dimension(340, 340));
        setBackground(Color.WHITE);
        MouseAdapter mouse = new MouseAdapter() {
            @Override
            public void mousePressed(MouseEvent event) {
                mouseDragged(event);
            }

            @Override
            public void mouseDragged(MouseEvent event) {
                onDrag.accept(fraction(event.getX(), getWidth()), 1 - fraction(event.getY(), getHeight()));
            }
        };
        addMouseListener(mouse);
        addMouseMotionListener(mouse);
    }

    private static double fraction(int place, int length) {
        return Math.max(0, Math.min(1, (place - MARGIN) / (length - 2.0 * MARGIN)));
    }

    /** The first three are for x and for y, and {@code colours} is for each cell. */
    void plot(String[] names, double[][] values, double[] cutoffs, Color[] colours) {
        this.names = names;
        this.values = values;
        this.cutoffs = cutoffs;
        this.colours = colours;
        repaint();
    }

    @Override
    public void paint(Graphics pen) {
        for (int row = 0; row < colours.length; row++) {
            if (Double.isNaN(values[0][row] + values[1][row])) continue;
            pen.setColor(colours[row]);
            pen.fillRect(x(values[0][row]) - 1, y(values[1][row]) - 1, 3, 3);
        }
        int right = getWidth() - MARGIN;
        int floor = getHeight() - MARGIN;
        pen.setColor(Color.BLACK);
        pen.drawRect(MARGIN, MARGIN, right - MARGIN, floor - MARGIN);
        if (!Double.isNaN(cutoffs[0])) pen.drawLine(x(cutoffs[0]), MARGIN, x(cutoffs[0]), floor);
        if (!Double.isNaN(cutoffs[1])) pen.drawLine(MARGIN, y(cutoffs[1]), right, y(cutoffs[1]));
        pen.drawString(names[0], right - pen.getFontMetrics().stringWidth(names[0]), getHeight() - 5);
        pen.drawString(names[1], MARGIN, MARGIN - 5);
    }

    private int x(double value) {
        return MARGIN + (int) Math.round(axes[0].fractionOf(value) * (getWidth() - 2 * MARGIN));
    }

    private int y(double value) {
        return getHeight() - MARGIN - (int) Math.round(axes[1].fractionOf(value) * (getHeight() - 2 * MARGIN));
    }
}
