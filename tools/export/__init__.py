"""Writes a graph's controller as one C file and its header."""

from .comparison import Comparison
from .host import HostController
from .interface import Export, Parameter, Port
from .recorded import Recorded, record
from .run import export, translate, write_export
