#@ ImagePlus imp
#@ String (label="True cells (a window, a file or ROI Manager)", value="ROI Manager") truth
#@output Integer errors

# Scores the overlay's objects, or a label image, and counts the areas that mark its errors.

from org.demarcate import Demarcate

overlay = Demarcate.run(imp, "evaluate", {"truth": truth})
errors = len([roi for roi in overlay if roi.getProperty("error")])
