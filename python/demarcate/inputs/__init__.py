"""The one place that interprets what a user gave: axes, colours, calibration, masks and ROIs."""
