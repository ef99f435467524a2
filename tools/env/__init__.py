"""A graph as a Gymnasium environment. Gymnasium is imported only when one is made."""

from .make import env
