package org.demarcate;

import java.awt.Canvas;
import java.awt.Color;
import java.awt.Dimension;
import java.awt.FontMetrics;
import java.awt.Graphics;
import java.awt.event.MouseAdapter;
import java.awt.event.MouseEvent;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.Arrays;
import java.util.function.DoubleConsumer;

/** The values of one column, in one colour below a cut-off and in another from there on. */
final class Histogram extends Canvas {
    private static final int BINS = 50;
    /** About the width of a scroll bar's arrow and half its thumb, so that a bar below lines up. */
    private static final int MARGIN = 20;

    private Color[] colours;
    private double[] values = {};
    private double low;
    private double high = 1;
    private double cutoff = Double.NaN;

    /** {@code onDrag} is told where the mouse is, from 0 at the axis's start to 1 at its end. */
    Histogram(Color[] colours, DoubleConsumer onDrag) {
        this.colours = colours;
        setPreferredSize(new Dimension(440, 170));
        setBackground(Color.WHITE);
        MouseAdapter mouse = new MouseAdapter() {
            @Override
            public void mousePressed(MouseEvent event) {
                mouseDragged(event);
            }

            @Override
            public void mouseDragged(MouseEvent event) {
                onDrag.accept(Math.max(0, Math.min(1, (event.getX() - MARGIN) / (getWidth() - 2.0 * MARGIN))));
            }
        };
        addMouseListener(mouse);
        addMouseMotionListener(mouse);
    }

    /** The axis leaves out the farthest half percent at each end. Those go in the outer bins. */
    void setValues(double[] all) {
        values = Arrays.stream(all).filter(Double::isFinite).sorted().toArray();
        repaint();
        if (values.length == 0) return;
        int far = values.length / 200;
        double spread = values[values.length - 1 - far] - values[far];
        double room = spread > 0 ? spread / BINS : 1;
        low = values[far] - room;
        high = values[far] + spread + room;
    }

    void setColours(Color[] colours) {
        this.colours = colours;
    }

    void setCutoff(double cutoff) {
        this.cutoff = cutoff;
        repaint();
    }

    double fractionOf(double value) {
        return Math.max(0, Math.min(1, (value - low) / (high - low)));
    }

    /** With the digits that tell a thousandth of the axis. */
    String textAt(double fraction) {
        int decimals = (int) Math.ceil(-Math.log10((high - low) / 1000));
        BigDecimal value = BigDecimal.valueOf(low + fraction * (high - low));
        return value.setScale(decimals, RoundingMode.HALF_UP).stripTrailingZeros().toPlainString();
    }

    @Override
    public void paint(Graphics pen) {
        if (values.length == 0) return;
        int[] all = new int[BINS];
        int[] below = new int[BINS];
        for (double value : values) {
            int bin = Math.min((int) (fractionOf(value) * BINS), BINS - 1);
            all[bin]++;
            if (!(value >= cutoff)) below[bin]++;
        }
        FontMetrics font = pen.getFontMetrics();
        int floor = getHeight() - font.getHeight() - 4;
        double scale = (floor - 6.0) / Arrays.stream(all).max().getAsInt();
        for (int bin = 0; bin < BINS; bin++) {
            int left = x(bin / (double) BINS);
            for (int side = 1; side >= 0; side--) {
                int height = (int) Math.ceil(scale * (side == 1 ? all : below)[bin]);
                pen.setColor(colours[side]);
                pen.fillRect(left, floor - height, x((bin + 1.0) / BINS) - left - 1, height);
            }
        }
        pen.setColor(Color.BLACK);
        pen.drawLine(x(0), floor, x(1), floor);
        double step = Math.pow(10, Math.floor(Math.log10((high - low) / 2)));
        if (high - low > 7 * step) step *= high - low > 14 * step ? 5 : 2;
        for (int tick = 0; (Math.ceil(low / step) + tick) * step <= high && tick < 8; tick++) {
            double fraction = fractionOf((Math.ceil(low / step) + tick) * step);
            String text = textAt(fraction);
            int left = Math.min(x(fraction) - font.stringWidth(text) / 2, getWidth() - font.stringWidth(text));
            pen.drawLine(x(fraction), floor, x(fraction), floor + 3);
            pen.drawString(text, Math.max(left, 0), getHeight() - font.getDescent());
        }
        if (!Double.isNaN(cutoff)) pen.fillRect(x(fractionOf(cutoff)) - 1, 0, 2, floor);
    }

    private int x(double fraction) {
        return MARGIN + (int) Math.round(fraction * (getWidth() - 2 * MARGIN));
    }
}
