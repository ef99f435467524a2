"""Sources, arithmetic, routing and filters."""
