"""Controllers and pattern generators."""
