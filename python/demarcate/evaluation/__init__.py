"""Score labels against the truth."""
