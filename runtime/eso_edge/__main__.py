"""`python -m eso_edge`, which does the same as `eso-edge`."""

import sys

from eso_edge.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
