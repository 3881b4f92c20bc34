"""Train on My Cells: teach a cell model from a user's outlines."""
