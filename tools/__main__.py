"""`python -m blockrun.tools` is the `blockrun` command."""

from .cli import main

raise SystemExit(main())
