"""A robot that MuJoCo simulates."""

from .proximity import DISTANCE, FOUND, NORMAL, POINT, READINGS, load_proximity
