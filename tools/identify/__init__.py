"""System identification: linear modules from recorded states and inputs. docs/identify.md gives the method."""

from . import figure, report
from .dataset import read_dataset
from .learn import identify
from .model import Model, Module

__all__ = ["Model", "Module", "figure", "identify", "read_dataset", "report"]
