"""The cell model: its file, its network, and how its answers become cells."""
