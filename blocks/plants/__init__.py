"""Simulated plants, sensors and actuators."""

from .devices import push
