"""A module or package for each wire protocol: its codec, its driver and its block."""
