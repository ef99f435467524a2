"""Example graphs, reusable subgraphs and their model files."""
