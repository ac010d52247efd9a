#!/usr/bin/env python3
"""Runs clfuse-import from a checkout, with no need to build or install anything."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))

from clfuse.importer import command

if __name__ == "__main__":
    sys.exit(command.main())
