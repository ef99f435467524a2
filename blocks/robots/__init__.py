"""Blocks for a robot in three dimensions: its kinematics, their inverse, and its attitude."""
