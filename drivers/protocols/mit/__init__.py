"""The MIT mini-cheetah protocol, as Damiao and CubeMars drives speak it."""

from . import codec
from .drives import MitDrives
