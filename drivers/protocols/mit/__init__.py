"""The MIT mini-cheetah protocol, as Damiao and CubeMars drives speak it."""

from . import codec
from .cubemars import CubeMars
from .damiao import Damiao
from .drives import MitDrives
