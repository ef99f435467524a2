"""Wraps an exported controller as an FMI 3 co-simulation unit."""

from .archive import is_fmu, write_fmu
