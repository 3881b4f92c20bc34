"""Simulated examples, of the kinds of image for which there are few labelled ones or none."""
