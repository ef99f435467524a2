"""System identification: linear modules from recorded states and inputs. docs/identify.md gives the method."""

from .learn import identify
from .model import Model, Module

__all__ = ["Model", "Module", "identify"]
