"""`Objects`, the store of every result that is separate objects: labels, links and edits."""
