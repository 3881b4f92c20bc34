#@ ImagePlus imp
#@ String (label="Save model as (empty: in your home)", value="") out
#@output Integer areas

# Learns from the overlay, within the selection, and segments the image again.

from org.demarcate import Demarcate

areas = Demarcate.run(imp, "train", {"out": out}).size()
