"""A robot that MuJoCo simulates."""

from .proximity import load_proximity
