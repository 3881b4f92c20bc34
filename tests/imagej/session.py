"""What a test does with the ImageJ that runs in its process."""

import json
import time
from contextlib import contextmanager, nullcontext

import numpy as np
from jpype import JArray, JByte, JClass, JFloat, JObject, JProxy, JShort


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def quoted(text):
    """A string literal of the macro language."""
    return json.dumps(str(text), ensure_ascii=False)


class Session:
    def __init__(self, gateway=None):
        self.gateway = gateway
        self.IJ, self.windows = JClass("ij.IJ"), JClass("ij.WindowManager")
        self.has_window = self.IJ.getInstance() is not None
        if not self.has_window:
            self._printed = JClass("java.io.ByteArrayOutputStream")()
            stream = JClass("java.io.PrintStream")(self._printed, True)
            JClass("java.lang.System").setOut(stream)
            JClass("java.lang.System").setErr(stream)

    def reset(self):
        for number in self.windows.getIDList() or ():
            imp = self.windows.getImage(number)
            imp.changes = False
            imp.close()
        self.windows.setTempCurrentImage(None)
        JClass("ij.plugin.filter.Analyzer").setResultsTable(None)
        JClass("ij.Prefs").blackBackground = True
        preferences = JClass("ij.Prefs").getControlPanelProperties()
        for key in list(preferences.keySet()):
            if str(key).startswith(".demarcate."):
                preferences.remove(key)
        if not self.has_window:
            self._printed.reset()
            return
        JClass("ij.macro.Interpreter").batchMode = False
        self.IJ.log("\\Clear")
        self.IJ.setTool("rectangle")
        for dialog in self.dialogs():
            self.press(dialog, None)
        tables = [
            frame
            for frame in self.windows.getNonImageWindows()
            if isinstance(frame, JClass("ij.text.TextWindow"))
            and frame.getTitle() not in ("Log", "Results")
        ]
        for table in tables:
            table.close(False)
        for frame in (self.manager(create=False), self.recorder(create=False)):
            if frame is not None:
                frame.close()

    def log(self):
        return str((self.IJ.getLog() or "") if self.has_window else self._printed.toString())

    def status(self):
        line = JClass("ij.ImageJ").class_.getDeclaredField("statusLine")
        line.setAccessible(True)
        return str(line.get(self.IJ.getInstance()).getText())

    def macro(self, code):
        """Run a macro. Returns what it returns, or "[aborted]"."""
        result = self.IJ.runMacro(code)
        return None if result is None else str(result)

    def run(self, imp, command, options=""):
        """`IJ.run`, as a script calls it, with a failure as an exception."""
        self.IJ.getErrorMessage()
        try:
            self.IJ.run(JObject(imp, JClass("ij.ImagePlus")), command, options)
        except JClass("java.lang.RuntimeException") as error:
            if "canceled" not in str(error):
                raise
        if message := self.IJ.getErrorMessage():
            raise RuntimeError(str(message))

    def open(self, path):
        return self.shown(self.IJ.openImage(str(path)))

    def shown(self, imp):
        if self.has_window:
            imp.show()
            # A window that got the focus late would take the place of the next as active image.
            wait_for(lambda: imp.getWindow().isActive() or imp.getWindow().toFront(), 30)
            self.IJ.selectWindow(imp.getID())
        return imp

    def image(self, array, title="mask", shape=None):
        """An ImagePlus of the planes of `array`; `shape` is (channels, slices, frames)."""
        height, width = array.shape[-2:]
        kind, signed = {1: (JByte, "i1"), 2: (JShort, "i2"), 4: (JFloat, "f4")}[array.itemsize]
        stack = JClass("ij.ImageStack")(width, height)
        for plane in np.ascontiguousarray(array).reshape(-1, height * width):
            stack.addSlice("", JArray(kind)(plane.view(signed)))
        imp = JClass("ij.ImagePlus")(title, stack)
        if shape:
            imp.setDimensions(*shape)
            imp.setOpenAsHyperStack(sum(n > 1 for n in shape) > 1)
        return self.shown(imp)

    def pixels(self, imp):
        """With axes T, Z, C, Y, X."""
        stack = imp.getStack()
        planes = [stack.getProcessor(i + 1).convertToFloat() for i in range(stack.getSize())]
        shape = imp.getNFrames(), imp.getNSlices(), imp.getNChannels(), imp.getHeight(), -1
        return np.array([np.array(plane.getPixels()) for plane in planes]).reshape(shape)

    def objects(self, holder):
        """The ROIs of an Overlay, or a list, that are objects or classes."""
        return [roi for roi in holder or () if roi.getProperty("id") is not None]

    def filled(self, imp, rois=None):
        """The labels, with axes T, Z, Y, X, that ImageJ itself gets by filling the ROIs."""
        t, z, y, x = imp.getNFrames(), imp.getNSlices(), imp.getHeight(), imp.getWidth()
        planes = [JClass("ij.process.FloatProcessor")(x, y) for _ in range(t * z)]
        for roi in self.objects(imp.getOverlay() if rois is None else rois):
            index = max(roi.getPosition() - 1, 0)
            if roi.hasHyperStackPosition():
                index = max(roi.getTPosition() - 1, 0) * z + max(roi.getZPosition() - 1, 0)
            planes[index].setValue(int(str(roi.getProperty("id"))))
            planes[index].fill(roi)
        return np.array([np.array(p.getPixels()) for p in planes], int).reshape(t, z, y, x)

    def results(self):
        return JClass("ij.measure.ResultsTable").getResultsTable()

    def column(self, name):
        table = self.results()
        return np.array([table.getValue(name, row) for row in range(table.size())])

    def manager(self, create=True):
        manager = JClass("ij.plugin.frame.RoiManager")
        return manager.getRoiManager() if create else manager.getInstance()

    def recorder(self, create=True):
        recorder = JClass("ij.plugin.frame.Recorder")
        return recorder.getInstance() or (recorder() if create else None)

    def recorded(self, command):
        """The recorder's line for `command`, once it is there."""
        lines = lambda: str(self.recorder().getText()).splitlines()  # noqa: E731
        return wait_for(lambda: [line for line in lines() if command in line])[-1]

    def workers(self):
        children = JClass("java.lang.ProcessHandle").current().children().toArray()
        return [c for c in children if "imagej.worker" in str(c.info().commandLine().orElse(""))]

    def on_screen(self, action):
        """Run `action` on the thread that handles the user's events."""
        JClass("java.awt.EventQueue").invokeAndWait(JProxy("java.lang.Runnable", {"run": action}))

    def choose(self, *path):
        """Choose an entry of Plugins > Demarcate."""
        item = JClass("ij.Menus").getImageJMenu("Plugins")
        for label in ("Demarcate", *path):
            items = map(item.getItem, range(item.getItemCount()))
            item = next(each for each in items if each.getLabel() == label)
        self._fire(item, item.getLabel())

    def _fire(self, source, command):
        event = JClass("java.awt.event.ActionEvent")
        chosen = event(source, event.ACTION_PERFORMED, command)
        self.on_screen(lambda: [x.actionPerformed(chosen) for x in source.getActionListeners()])

    def idle(self, command):
        """Wait until a command that was started from the menu has ended."""
        threads = JClass("java.lang.Thread").getAllStackTraces
        wait_for(lambda: all(thread.getName() != command for thread in threads().keySet()))

    def dialogs(self):
        windows = JClass("java.awt.Window").getWindows()
        return [w for w in windows if isinstance(w, JClass("java.awt.Dialog")) and w.isShowing()]

    def dialog(self):
        return wait_for(self.dialogs)[-1]

    def parts(self, container):
        for part in container.getComponents():
            yield part
            if isinstance(part, JClass("java.awt.Container")):
                yield from self.parts(part)

    def field(self, dialog, name):
        return next((part for part in self.parts(dialog) if part.getName() == name), None)

    def words(self, dialog):
        """The text of a dialog's messages."""
        label = JClass("ij.gui.MultiLineLabel")
        lines = label.class_.getDeclaredField("lines")
        lines.setAccessible(True)
        found = (part for part in self.parts(dialog) if isinstance(part, label))
        texts = [line for part in found for line in lines.get(part)]
        texts += [p.getText() for p in self.parts(dialog) if p.getName() in ("note", "error")]
        return " ".join(str(text).strip() for text in texts)

    def enter(self, dialog, **values):
        event = JClass("java.awt.event.ItemEvent")
        for name, value in values.items():
            field = self.field(dialog, name)
            if isinstance(field, JClass("java.awt.TextField")):
                field.setText(str(value))
                continue
            (field.setState if isinstance(value, bool) else field.select)(value)
            for listener in field.getItemListeners():
                listener.itemStateChanged(event(field, event.ITEM_STATE_CHANGED, "", 1))

    def press(self, dialog, label):
        """Press a button or, with None, close the dialog."""
        if label is None:
            event = JClass("java.awt.event.WindowEvent")
            self.on_screen(lambda: dialog.dispatchEvent(event(dialog, event.WINDOW_CLOSING)))
            return
        buttons = (p for p in self.parts(dialog) if isinstance(p, JClass("java.awt.Button")))
        self._fire(next(b for b in buttons if label in (b.getLabel().strip(), b.getName())), label)

    def point(self, imp, x, y, settled=False):
        """Move the real pointer over a pixel."""
        robot, canvas = JClass("java.awt.Robot")(), imp.getCanvas()

        def keeps_focus():
            """A window that has just been opened may yet take it."""
            imp.getWindow().toFront()
            canvas.requestFocus()
            for _ in range(5):
                robot.delay(150)
                robot.waitForIdle()
                if not canvas.hasFocus():
                    return False
            return True

        if not canvas.hasFocus() or not settled:
            wait_for(keeps_focus, 30)

        def arrived():
            corner = canvas.getLocationOnScreen()
            for shift in (1, 0):
                robot.mouseMove(corner.x + canvas.screenX(x) + shift, corner.y + canvas.screenY(y))
            robot.waitForIdle()
            away = canvas.getCursorLoc().distance(x, y) * min(canvas.getMagnification(), 1)
            return canvas.cursorOverImage() and away < 2

        wait_for(arrived, 20)
        return robot

    def point_and_click(self, imp, x, y):
        robot, button = self.point(imp, x, y), JClass("java.awt.event.InputEvent").BUTTON1_DOWN_MASK
        robot.mousePress(button)
        robot.mouseRelease(button)
        robot.waitForIdle()
        robot.delay(500)  # ImageJ takes a second click within 300 ms for a double one

    def point_and_key(self, imp, x, y, key):
        robot = self.point(imp, x, y)
        code = getattr(JClass("java.awt.event.KeyEvent"), f"VK_{key}")
        robot.keyPress(code)
        robot.keyRelease(code)
        robot.waitForIdle()

    def gesture(self, imp, points, *keys, answered=True):
        """Drag the real mouse through these (x, y), or click at one."""
        robot, canvas = self.point(imp, *points[0], settled=True), imp.getCanvas()
        corner, button = canvas.getLocationOnScreen(), JClass("java.awt.event.InputEvent")
        with self.answering() if answered else nullcontext(), self.holding(robot, keys):
            robot.mousePress(button.BUTTON1_DOWN_MASK)
            for x, y in points[1:]:
                robot.mouseMove(corner.x + canvas.screenX(x), corner.y + canvas.screenY(y))
                # Java takes quick moves for one, and reports none near the press.
                wait_for(lambda x=x, y=y: canvas.getCursorLoc().distance(x, y) < 6, 20)
            robot.mouseRelease(button.BUTTON1_DOWN_MASK)

    def keys(self, *keys):
        robot = JClass("java.awt.Robot")()
        with self.answering(), self.holding(robot, keys):
            robot.waitForIdle()

    @contextmanager
    def holding(self, robot, keys):
        codes = [getattr(JClass("java.awt.event.KeyEvent"), f"VK_{key}") for key in keys]
        for code in codes:
            robot.keyPress(code)
        yield
        for code in reversed(codes):
            robot.keyRelease(code)

    @contextmanager
    def answering(self):
        """Ends once the Demarcate Tool has answered, and has nothing left to do."""

        def private(name, of=None):
            field = self.IJ.getClassLoader().loadClass("org.demarcate.Tool").getDeclaredField(name)
            field.setAccessible(True)
            return field.get(of)

        before = private("answered", tool := private("instance"))
        yield
        wait_for(lambda: private("answered", tool) != before)
        private("queue", tool).submit(JProxy("java.lang.Runnable", {"run": lambda: None})).get()
