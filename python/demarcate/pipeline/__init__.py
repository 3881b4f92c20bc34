"""The steps from a mask or a raw image to objects: look at the whole, then work part by part.

They are the same for an array and for a file that is larger than memory. A field in memory is one
tile and one batch, its tasks are plain calls, and nothing is written to disk.
"""
