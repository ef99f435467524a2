"""The block reference and the JSON Schema, both made from the blocks' declarations."""

from .catalog import BlockPage, block_page, markdown, paragraphs
from .json_schema import schema
