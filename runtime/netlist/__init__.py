"""Expands a graph document into a netlist: a flat list of block instances and the sources of their inputs."""

from .background import check_background
from .device import Device
from .endpoint import BadMessage, Endpoint, Link, Reading, Receiver, Sender
from .flatten import UNSET, Context, Flattener
from .instance import (
    BACKGROUND,
    EVERY_OUTPUT,
    READY,
    WHILE,
    Activation,
    Beside,
    Bundle,
    Element,
    Entry,
    FreshnessFlags,
    Instance,
    Matched,
    OutputRef,
    Repeat,
    Scope,
    Source,
    UnresolvedSource,
    Wire,
    elements,
    has_beside,
    nested_entries,
    report_block_errors,
    signal_of,
)
from .mechanism import Actuators, Mechanism
from .params import Params
from .registry import find_block, installed_blocks
from .subgraphs import ENTRY_KEYS, Subgraph, Subgraphs
