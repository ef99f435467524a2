"""A robot that MuJoCo simulates."""
