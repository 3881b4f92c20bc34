"""Correct Objects: split, merge, delete and add objects, and mend their tracks."""
