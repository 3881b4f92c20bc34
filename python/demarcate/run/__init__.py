"""Runs over files and folders: planned, spread over workers, and resumable."""
