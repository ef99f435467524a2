"""Other tools' models, as co-simulation units of the Functional Mock-up Interface, run through FMPy."""

from .archive import REQUIREMENT
