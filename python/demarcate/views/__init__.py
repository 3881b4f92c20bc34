"""What a result looks like: its images, ROIs, tables and plots, for any front end."""
