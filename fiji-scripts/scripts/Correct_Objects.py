#@ ImagePlus imp
#@ String (label="Action", choices={"split", "merge", "delete", "add", "line", "brush", "erase", "undo", "redo", "link", "unlink", "parent", "delete-track"}, value="split") action
#@ String (label="Object IDs (empty: the selection)", value="", required=false, persist=false) objects
#@ Integer (label="Split into", value=2, min=2) count
#@output Integer areas

# Mends the objects in the image's overlay.

from org.demarcate import Demarcate

options = {"action": action, "objects": objects, "count": count}
areas = Demarcate.run(imp, "correct", options).size()
