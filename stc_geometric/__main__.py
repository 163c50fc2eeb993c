"""``python -m stc_geometric`` is the ``stc`` program."""

import sys

from stc_geometric.cli import main

if __name__ == "__main__":
    sys.exit(main())
