"""Tracking on real and simulated movies: accuracy and time."""

import os

os.environ.setdefault("TQDM_DISABLE", "1")  # traccuracy has no other switch for its progress bars
