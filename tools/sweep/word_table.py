"""The words of memory in which some points differ from their origin."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class WordTable(NamedTuple):
    """A row of `words` for each point and a column for each of the sorted `addresses`. `own` are the origin's there."""

    addresses: np.ndarray
    words: np.ndarray
    own: np.ndarray

    @classmethod
    def joined(cls, tables: Sequence[WordTable]) -> WordTable:
        """The rows of all the tables, one after another, at every address that any has."""
        addresses, firsts = np.unique(np.concatenate([table.addresses for table in tables]), return_index=True)
        own = np.concatenate([table.own for table in tables])[firsts]
        return cls(addresses, np.concatenate([table.at(addresses, own) for table in tables]), own)

    def at(self, addresses: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Each point's words at any addresses, given the origin's there."""
        words = np.tile(own, (len(self.words), 1))
        varies = np.isin(addresses, self.addresses)
        words[:, varies] = self.words[:, np.searchsorted(self.addresses, addresses[varies])]
        return words
