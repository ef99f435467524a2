"""The moments that least squares needs, kept apart by frequency, so that any filter can be applied afterwards."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .samples import stretches

BANDS_PER_OCTAVE = 8


class Spectrum(NamedTuple):
    """The moments of some rows of `Samples`. Each array has an entry per band of frequencies, from the lowest up."""

    moments: np.ndarray  # the sum of row row'
    counts: np.ndarray  # how many independent complex values that sum is worth
    shift: np.ndarray  # the mean of exp(i w), shrunk by as much as the taper blurs w

    def through_hann(self, length: float) -> np.ndarray:
        """The share of each band's power that a Hann window of this many samples lets through."""
        cycles = np.angle(self.shift) * length / (2 * np.pi)
        return (np.sinc(cycles) + (np.sinc(cycles - 1) + np.sinc(cycles + 1)) / 2) ** 2


def spectrum_of(rows: np.ndarray, steps: np.ndarray) -> Spectrum:
    """The `Spectrum` of the rows at the marked steps."""
    runs = stretches(steps)
    taper = np.concatenate([_taper(end - start) for start, end in runs])
    tapered = np.multiply(np.concatenate([rows[start:end] for start, end in runs]).T, taper, order="C")
    unit = 2 ** max(len(taper).bit_length() - 4, 0)
    length = -(-len(taper) // unit) * unit  # one with small factors only, for speed
    lines = np.fft.rfft(tapered, length)

    total = lines.shape[1]
    edges = np.geomspace(1, total, int(BANDS_PER_OCTAVE * np.log2(total)) + 2).round().astype(int)
    edges = np.unique([0, *edges])
    conjugates = lines.conj().T
    moments = np.array([lines[:, low:high] @ conjugates[low:high] for low, high in pairwise(edges.tolist())]) / length
    widths = np.diff(edges)
    energy = taper @ taper
    shift = np.add.reduceat(np.exp(2j * np.pi * np.arange(total) / length), edges[:-1]) / widths
    return Spectrum(moments, widths * energy / length, shift * (taper[1:] @ taper[:-1]) / energy)


def _taper(length: int) -> np.ndarray:
    """Weights that fade a stretch in and out. Sensor noise cancels from step to step, but would not at a sudden end."""
    to_end = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    ramp = min(length / 2, max(length / 8, 200))
    return np.sin(np.pi / 2 * np.minimum(to_end / ramp, 1)) ** 2
