#!/usr/bin/env python
"""The `counterfoil` command, for this checkout."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parent / "sdk"))
    from counterfoil.cli import main

    sys.exit(main())
