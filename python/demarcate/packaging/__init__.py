"""The plugin as a jar that sets up its own Python: its locks, and what goes into it."""
