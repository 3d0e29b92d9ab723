"""Redo the diagnostics and the report of a run or sweep from its stored tables."""

import argparse
import sys

from pipeline.report.page import redo
from samplers.errors import InputError

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m pipeline.report", description=__doc__)
    parser.add_argument("folder")
    try:
        print(redo(parser.parse_args().folder))
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
