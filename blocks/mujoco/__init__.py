"""A robot that MuJoCo simulates."""

from .proximity import DISTANCE, FOUND, NORMAL, POINT, load_proximity
