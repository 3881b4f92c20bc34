"""What everything else stands on: the image, its fields, errors, progress and threads."""
