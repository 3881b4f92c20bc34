"""A run's results by image, well and condition, with their plots and page."""
