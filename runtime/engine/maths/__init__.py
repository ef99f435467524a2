"""The tick's own sin, cos, exp and log. `elementary` has their mathematics, and `linking` puts them into a module."""

from .linking import own_maths
