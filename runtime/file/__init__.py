"""From text to a flat list of blocks: YAML, parameters, model files and subgraphs."""
