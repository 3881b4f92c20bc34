package org.demarcate;

import ij.IJ;
import java.awt.BorderLayout;
import java.awt.Dimension;
import java.awt.EventQueue;
import java.awt.event.WindowAdapter;
import java.awt.event.WindowEvent;
import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;
import javax.swing.BorderFactory;
import javax.swing.JButton;
import javax.swing.JDialog;
import javax.swing.JLabel;
import javax.swing.JPanel;
import javax.swing.JProgressBar;

/** The set-up's progress: a window with a bar and Cancel, or with no window, a line for each stage. */
final class SetupProgress implements AutoCloseable {
    private final BooleanSupplier escaped;
    private volatile boolean cancelled;
    private JDialog window;
    private JLabel label;
    private JProgressBar bar;
    private int start;
    private int end;

    SetupProgress(BooleanSupplier escaped) {
        this.escaped = escaped;
        if (IJ.getInstance() != null) EventQueue.invokeLater(this::open);
    }

    private void open() {
        label = new JLabel(" ");
        bar = new JProgressBar();
        bar.setPreferredSize(new Dimension(380, 20));
        JButton cancel = new JButton("Cancel");
        cancel.addActionListener(event -> cancelled = true);
        JPanel panel = new JPanel(new BorderLayout(12, 8));
        panel.setBorder(BorderFactory.createEmptyBorder(14, 14, 14, 14));
        panel.add(label, BorderLayout.NORTH);
        panel.add(bar, BorderLayout.CENTER);
        panel.add(cancel, BorderLayout.EAST);
        window = new JDialog(IJ.getInstance(), "Setting up Demarcate");
        window.addWindowListener(new WindowAdapter() {
            @Override
            public void windowClosing(WindowEvent event) {
                cancelled = true;
            }
        });
        window.add(panel);
        window.pack();
        window.setLocationRelativeTo(null);
        window.setVisible(true);
    }

    /** Begins a stage, at whose end the bar stands at {@code percent}. */
    void stage(String text, int percent) {
        start = end;
        end = percent;
        if (IJ.getInstance() == null) System.err.println("Demarcate: " + text);
        onWindow(() -> label.setText(text));
        show(0);
    }

    /** Shows how much of the stage is done, from 0 to 1. */
    void show(double done) {
        int percent = (int) (start + (end - start) * Math.min(done, 1));
        onWindow(() -> bar.setValue(percent));
    }

    /** Waits a moment, and throws if the user has cancelled. */
    void pause() throws InterruptedException {
        Thread.sleep(100);
        if (cancelled || escaped.getAsBoolean()) throw new CancellationException();
    }

    @Override
    public void close() {
        onWindow(() -> window.dispose());
    }

    private void onWindow(Runnable change) {
        if (IJ.getInstance() != null) EventQueue.invokeLater(change);
    }
}
