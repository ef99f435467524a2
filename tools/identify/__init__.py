"""System identification: linear modules from recorded states and inputs. docs/identify.md gives the method."""

from .dataset import read_dataset
from .learn import identify
from .model import Model, Module
from .validation import show_pole

__all__ = ["Model", "Module", "identify", "read_dataset", "show_pole"]
