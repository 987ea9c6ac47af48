"""`python -m likewise`: the same as the `likewise` command."""

import sys

from likewise.app.cli import main

if __name__ == "__main__":
    sys.exit(main())
