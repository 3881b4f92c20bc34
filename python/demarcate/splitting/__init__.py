"""Split touching cells: arrays in, arrays out, with one code path for 2-D and 3-D."""
