"""Find the cells of a raw image with a learned model."""
