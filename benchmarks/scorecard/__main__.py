"""Measure the scorecard's tables, or those that are named, and write them into docs/figures.md."""

import argparse

from benchmarks.scorecard.page import write
from benchmarks.scorecard.tables import TABLES

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", choices=TABLES)
    for name in parser.parse_args().tables or TABLES:
        print(write(name, TABLES[name]()), flush=True)
