#@ ImagePlus imp
#@ Double (label="Ring width (0: none)", value=0, min=0) ring
#@ Integer (label="Spots channel (0: none)", value=0, min=0) spots
#@output Integer rows

# Measures the overlay's objects, or a label image, into the Results table.

from ij.measure import ResultsTable
from org.demarcate import Demarcate

Demarcate.run(imp, "measure", {"ring": ring or None, "spots": spots or None})
rows = ResultsTable.getResultsTable().size()
