"""What is built on the runtime: the command line, pictures and reports, sweeps, identification and linear analysis."""
