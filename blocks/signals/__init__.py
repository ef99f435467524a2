"""Sources, arithmetic, routing and filters."""

from .filters import filtered_rate, smoothing, towards
