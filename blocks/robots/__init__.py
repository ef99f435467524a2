"""Blocks for a robot in three dimensions: its kinematics, their inverse, and its attitude."""

from .rotations import Vector, add, put, rotate, scale, shoulder_rotation

__all__ = ["Vector", "add", "put", "rotate", "scale", "shoulder_rotation"]
