"""Simulated plants, sensors and actuators."""
