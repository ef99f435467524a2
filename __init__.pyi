from .runtime import Builder as Builder
from .runtime import load as load

__version__: str
