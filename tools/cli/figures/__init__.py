"""What the commands draw for --plot. Each module loads matplotlib, so a command imports it only when asked."""
