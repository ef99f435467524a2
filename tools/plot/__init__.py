"""Plots of a run's signals and of its robots' poses."""

from .figures import LARGEST, new_figure, plain_numbers, save_figure, save_plot
from .poses import FRAMES_PER_SECOND, Poses, watch_poses
