"""What the commands print: `print_report` for people, and `as_json` for programs."""
