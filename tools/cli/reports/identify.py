"""What `blockrun identify` prints: tables for people, or one object for programs."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ....runtime.errors import count_of
from ...identify import Model, Module, show_pole
from ...printing import number_table, plain_console


def print_report(model: Model, gaps: int) -> None:
    """Print the held-out errors, the modules and the noise as tables. `gaps` counts the breaks in the data."""
    console = plain_console()
    data = f"{count_of(len(model.responsibility), 'sample')} at {1 / model.dt:g} Hz"
    console.print(f"{data}{f', in {gaps + 1:,} stretches' if gaps else ''}. Input: {', '.join(model.input)}.")
    if len(model.errors) > 1 or model.limit:
        counts = number_table("modules", "held-out error", "", overflow="fold")
        for modules, error in model.errors.items():
            counts.add_row(str(modules), f"{error:.1%}", "suggested" if modules == len(model.modules) else "")
        console.print("", counts, sep="\n")
    if model.limit:
        console.print(model.limit, style="dim")

    modules = number_table("module", "samples", "held-out fit", "free run", "poles (1/s)", overflow="fold")
    for name, module in model.modules.items():
        poles = "  ".join(show_pole(pole, model.dt) for pole in module.poles if pole.imag >= 0)
        fits = f"{module.fit:.1%}", f"{module.free_run_fit:.1%}"
        modules.add_row(name + _condition(module), f"{module.samples:,}", *fits, poles)
    states = number_table("state", "worst fit", "sensor noise", "process noise", "", overflow="fold")
    every = list(model.modules.values())
    measured = len(every[0].C)
    for i, name in enumerate(model.state[:measured]):
        noises = every[0].sensor_noise[i, i], max(module.process_noise[i, i] for module in every)
        worst = min(module.fit_by_state[i] for module in every)
        states.add_row(name, f"{worst:.1%}", *(f"{noise**0.5:.2e}" for noise in noises), model.units.get(name, ""))
    console.print("", modules, "", states, "", sep="\n")
    if hidden := len(every[0].poles) - measured:
        console.print(f"The model has {count_of(hidden, 'hidden state')}.")
    if model.latency:
        console.print(f"The input acts about {1000 * model.latency:g} ms late. More states hold its past values.")
    if any(module.fit != module.free_run_fit for module in every):
        smoothing = f"smoothed over {model.window:.3g} s" if model.window else "weighted by the inverse of its noise"
        console.print(f"The data was {smoothing}.", style="dim")
        ahead = f"The fit is of predictions {model.horizon:.3g} s ahead"
        console.print(f"{ahead}; assuming no change scores 0%.", style="dim")
    run = f"A free run follows the inputs alone for {min(module.free_run for module in every):.3g} s of held-out data"
    console.print(f"{run}; the mean scores 0%.", style="dim")
    console.print("Noise is a standard deviation per sample, for the noisiest module.", style="dim")
    for warning in model.warnings:
        console.print(f"Warning: {warning}", style="yellow")


def as_json(model: Model) -> dict[str, Any]:
    keys = ("dt", "state", "input", "known", "units", "window", "horizon", "latency", "errors", "limit", "warnings")
    modules = {name: asdict(module) for name, module in model.modules.items()}
    return {key: getattr(model, key) for key in keys} | {"modules": modules}


def _condition(module: Module) -> str:
    return "".join(f" ({key} {value:.4g})" for key, value in module.condition.items() if not isinstance(value, str))
