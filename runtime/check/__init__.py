"""From a flat list of blocks to a checked graph: wires, shapes, units, set-up and order."""
