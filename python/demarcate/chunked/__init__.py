"""Run a command on an image that stays on disk, and write its results part by part."""
