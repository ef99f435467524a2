"""The built-in blocks. Each is found through its entry point, and imported only if a graph uses it."""
