"""Training of the networks with which `split` counts objects by their shape."""
