"""`blockrun identify` learns linear models from data."""

from __future__ import annotations

import re
from argparse import Namespace
from dataclasses import replace
from typing import Any

from ....runtime.errors import Invalid
from ....runtime.files import atomic_write
from ...identify import identify, read_dataset
from ...printing import as_options, print_json, print_written
from .. import options
from ..exit_status import DONE
from ..reports.identify import as_json, print_report


def main(given: Namespace) -> int:
    options.check_model_and_plot(given, given.data)
    window = options.quantity("--window", given.window, "s")
    latency = options.quantity("--latency", given.latency, "s")
    names = None if given.names is None else options.entries("--names", given.names)
    state = options.entries("--state", given.state)
    inputs = options.entries("--input", given.input)

    data = read_dataset(given.data, state, inputs, given.labels, given.schedule, given.time)
    try:
        model = identify(
            data.x,
            data.u,
            data.dt,
            labels=data.condition if given.labels else None,
            schedule=data.condition if given.schedule else None,
            modules=_count(given.modules),
            order=_count(given.order),
            names=names,
            window=window,
            latency=latency,
            state=data.state,
            input=data.input,
            known=options.entries("--known", given.known) if given.known else (),
            units=data.units,
            gaps=data.gaps,
        )
    except Invalid as error:  # drop its place, which is the line of Python above
        raise Invalid(str(error)) from None
    model = replace(model, warnings=[*map(as_options, model.warnings)], limit=as_options(model.limit))
    if given.plot:
        from ..figures.identify import save_plot

        save_plot(given.plot, model, data.x)
    if given.model:
        with atomic_write(given.model) as file:  # not `save`, as a full disk is a fault and not bad input
            file.write(model.text().encode())
    if given.json:
        print_json(as_json(model))
    else:
        print_report(model, len(data.gaps))
        print_written(given.model, given.plot)
        if not (given.model or given.plot):
            print("-o saves the model.")
    return DONE


def _count(text: str | None) -> Any:
    """A whole number as such. Anything else is left for `identify` to take or refuse."""
    return int(text) if text and re.fullmatch(r"\d{1,9}", text) else text
