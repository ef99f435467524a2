"""The block reference and the JSON Schema, both made from the blocks' declarations."""

from . import catalog
from .catalog import paragraphs
from .json_schema import schema
