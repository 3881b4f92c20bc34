"""Masks, clumps, labelled objects and their geometry, in 2-D and 3-D alike."""
