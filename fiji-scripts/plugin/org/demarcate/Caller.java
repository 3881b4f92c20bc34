package org.demarcate;

import ij.IJ;
import ij.Macro;
import ij.macro.Interpreter;
import ij.plugin.frame.Recorder;
import java.awt.GraphicsEnvironment;

/** Whoever started a command: a person at the menu, a macro or a script. */
final class Caller {
    private static final String TITLE = "Demarcate";

    private final Interpreter macro = onStack("ij.macro.Interpreter", "doStatement") ? Interpreter.getInstance() : null;

    /** The macro options, or null. */
    final String options = Macro.getOptions();

    /** A macro that passes no options has null for them too, so the call stack decides. */
    final boolean isPerson =
            options == null && macro == null && !onStack("ij.IJ", "run") && !GraphicsEnvironment.isHeadless();

    /** Fiji's search bar runs a plugin without telling the recorder. */
    final boolean recording = Recorder.record && (isPerson || Recorder.getCommand() != null);

    private static boolean onStack(String type, String method) {
        for (StackTraceElement frame : new Throwable().getStackTrace()) {
            if (frame.getClassName().equals(type) && frame.getMethodName().equals(method)) return true;
        }
        return false;
    }

    /** The value of a variable of the calling macro, or null. */
    String variable(String name) {
        return macro == null ? null : macro.getVariableAsString(name);
    }

    /** Shows the message and stops the caller. Only a person gets a box that waits for a click. */
    void fail(String message) {
        if (isPerson) {
            // The blank keeps ImageJ from reading a message that starts with a file's name as HTML.
            IJ.showMessage(TITLE, " " + message.replaceAll("(.{70,}?) ", "$1\n "));
            return;
        }
        if (IJ.getInstance() != null) System.err.println(TITLE + ": " + message);
        if (macro != null) {
            IJ.log(TITLE + ": " + message);
        } else {
            IJ.redirectErrorMessages(true);
            IJ.error(TITLE, message);
        }
        stop();
    }

    /** Ends the calling macro at once, without the error box that would block an unattended job. */
    void stop() {
        if (isPerson) return;
        if (macro != null) {
            macro.setIgnoreErrors(true);
            macro.abort(Macro.MACRO_CANCELED);
            // IJ.run throws only after IJ.error has made it forget the interpreter.
            IJ.error(TITLE, Macro.MACRO_CANCELED);
        }
        Macro.abort();
    }
}
