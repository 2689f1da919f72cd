"""`python -m widemargin` is the `widemargin` command."""

import sys

from widemargin.cli import main

sys.exit(main())
