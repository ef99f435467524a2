"""The commands and their options. It imports nothing of blockrun, which keeps `--help` instant."""

from __future__ import annotations

import argparse
import difflib
import os
from pathlib import Path

COMMANDS = {
    "run": "run a graph; the word `run` may be left out",
    "check": "report every mistake in a graph, and run nothing",
    "draw": "show a graph's diagram, or save it",
    "sweep": "run a graph over a grid of params and seeds",
    "tune": "search a graph's tunable params for the best value of a metric",
    "identify": "learn linear models from data, and write a model file",
    "train": "learn arm movements from recordings, and write their maps",
    "linearize": "find an equilibrium, and the linear model, poles and margins there",
    "export": "write a graph's controller as C, for firmware",
    "report": "turn a recording into an HTML report",
    "replay": "feed a recording's sensors to a controller, and compare its commands",
    "scan": "find the devices on a port, and print a rig for them",
    "directions": "nudge each joint of a rig, to check its sign",
    "release": "let a rig's joints go limp",
    "emulate": "serve a rig's devices in software, and print their ports",
    "blocks": "list the block types, or describe one",
    "schema": "print a JSON Schema, with which editors complete and check graph files",
    "examples": "list the example graphs, or copy them into a folder",
}
_DEVICE_FLAGS = {
    "emulate": "put emulators in place of the rig's devices",
    "lock-step": "let the emulators keep the time, so that a run repeats exactly",
    "read-only": "read the devices and enable nothing",
    "clear-faults": "reset the devices that report a fault",
    "yes": "do not ask first",
}
_FILE: dict = {"type": Path, "metavar": "FILE"}
_REPEATED: dict = {"action": "append", "default": []}
_EXITS = "exit status: 0 done, 1 a bound broken, 2 bad input, 3 a fault in the run, 128 + n after signal n"


def parse(arguments: list[str]) -> argparse.Namespace:
    """The options that were given, with the command's name as `command`. Help and usage errors exit."""
    parser = argparse.ArgumentParser(
        prog="blockrun",
        usage="blockrun GRAPH [options]\n       blockrun COMMAND ...",
        description="Run, check and draw block diagrams for robot control.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog=f"`blockrun COMMAND --help` lists a command's options.\n{_EXITS}",
    )
    parser.add_argument("--version", action="store_true", help="show the version")
    subparsers = parser.add_subparsers(dest="command", title="commands", metavar="", prog="blockrun")
    commands = {
        name: subparsers.add_parser(name, help=text, description=text, allow_abbrev=False)
        for name, text in COMMANDS.items()
    }
    _graph_options(commands["check"])
    _graph_options(commands["draw"])
    commands["draw"].add_argument("-o", "--output", **_FILE, help=".svg, .png, .pdf, .dot or .mmd")
    commands["draw"].add_argument("--expand", action="store_true", help="show the blocks inside subgraphs")
    commands["draw"].add_argument("--watch", action="store_true", help="draw again whenever one of its files changes")
    commands["schema"].add_argument("graph", nargs="?", type=Path, metavar="GRAPH", help="add this graph's own blocks")
    commands["schema"].add_argument("-o", "--output", **_FILE, help="the file to write: .json")
    commands["report"].add_argument("recording", type=Path, metavar="RECORDING", help="an .mcap file written by --log")
    commands["report"].add_argument("-o", "--output", **_FILE, help="the page to write: .html")
    commands["blocks"].add_argument("type", nargs="?", metavar="TYPE", help="like kalman, or my_blocks.py:Spring")
    commands["blocks"].add_argument("--markdown", action="store_true", help="print the reference as Markdown")
    commands["examples"].add_argument("folder", nargs="?", type=Path, metavar="DIR", help="where to copy them")
    _run_options(commands["run"])
    _sweep_options(commands["sweep"])
    _tune_options(commands["tune"])
    _identify_options(commands["identify"])
    _train_options(commands["train"])
    _linearize_options(commands["linearize"])
    _export_options(commands["export"])
    _replay_options(commands["replay"])
    _scan_options(commands["scan"])
    for name in ("directions", "release", "emulate"):
        _graph_options(commands[name], rig_required=True)
    _device_options(commands["directions"], "emulate", "lock-step", "inject", "clear-faults", "yes")
    _device_options(commands["release"], "yes")
    _device_options(commands["emulate"], "inject")
    commands["emulate"].add_argument("--json", action="store_true", help="print the ports as one JSON object")

    if not arguments or arguments[0] in ("-h", "--help", "help"):
        _run_options(parser.add_argument_group("running a graph"))
        parser.print_help()
        parser.exit(0 if arguments else 2)
    if arguments[0] == "--version":
        from importlib.metadata import version

        print(f"blockrun {version('blockrun')}")
        parser.exit()
    if arguments[0] in COMMANDS:
        return commands[arguments[0]].parse_args(arguments[1:], argparse.Namespace(command=arguments[0]))
    close = difflib.get_close_matches(arguments[0].lower(), COMMANDS, n=1)
    if close and arguments[0].isalpha() and not os.path.exists(arguments[0]):
        parser.error(f"there is no command or file {arguments[0]!r}. Did you mean {close[0]}?")
    return commands["run"].parse_args(arguments, argparse.Namespace(command="run"))


def _graph_options(parser: argparse._ActionsContainer, rig_required: bool = False) -> None:
    parser.add_argument("graph", type=Path, metavar="GRAPH", help="a graph file")
    _param_options(parser)
    parser.add_argument("--rig", metavar="NAME", required=rig_required, help="use this rig in place of sim")


def _param_options(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--set", **_REPEATED, metavar="NAME=VALUE", help="change one of its params")
    parser.add_argument("--params", **_FILE, help="take params from a file that tune or --live saved")


def _json_option(parser: argparse._ActionsContainer, usual: str) -> None:
    parser.add_argument("--json", action="store_true", help=f"print one JSON object in place of the {usual}")


def _case_options(parser: argparse.ArgumentParser, over: str) -> None:
    parser.add_argument("--over", **_REPEATED, metavar="NAME=VALUES", help=over)
    parser.add_argument("--seeds", type=int, default=1, metavar="N", help="how many runs at each point")
    parser.add_argument("--seed", metavar="N", help="the first seed")
    parser.add_argument("--duration", metavar="T", help="like 10 or 500ms")
    parser.add_argument("--workers", type=int, metavar="N", help="how many cores to use; all if left out")
    parser.add_argument("--cluster", metavar="ADDRESS", help="make the runs on a Dask cluster: tcp://HOST:8786")


def _sweep_options(parser: argparse.ArgumentParser) -> None:
    _graph_options(parser)
    _case_options(parser, "a param to vary: k=1,2,5")
    parser.add_argument("--afresh", action="store_true", help="do not resume an interrupted sweep")
    parser.add_argument("-o", "--output", **_FILE, help="write a row per run: .csv")
    parser.add_argument("--plot", **_FILE, help="plot the metrics: .png, .svg or .pdf")
    parser.add_argument("--report", **_FILE, help="write a page of the diagram, metrics and runs: .html")
    _json_option(parser, "table")


def _tune_options(parser: argparse.ArgumentParser) -> None:
    _graph_options(parser)
    goal = parser.add_mutually_exclusive_group(required=True)
    goal.add_argument("--minimise", "--minimize", metavar="METRIC", help="the metric to make least")
    goal.add_argument("--maximise", "--maximize", metavar="METRIC", help="the metric to make greatest")
    parser.add_argument("--vary", **_REPEATED, metavar="PARAMS", help="like kp,ki; the controller's, if left out")
    parser.add_argument("--candidates", type=int, metavar="N", help="about how many sets of values to try")
    _case_options(parser, "the cases that each candidate must pass: load=0,2,4")
    parser.add_argument("-o", "--output", **_FILE, help="write the best values, for --params: .yaml")
    parser.add_argument("--report", **_FILE, help="write a page of the responses before and after: .html")
    _json_option(parser, "report")


def _train_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recordings", nargs="+", metavar="[LABEL=]FILE", help="a .bvh, .amc, .csv or .mat file")
    parser.add_argument("-o", "--output", **_FILE, required=True, help="the maps: a new .yaml")
    parser.add_argument("--set", **_REPEATED, metavar="NAME=VALUE", help="maps, groups, fps and others")


def _identify_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", nargs="+", type=Path, metavar="DATA", help="a .csv, .npz or .mat log, or an .mcap recording"
    )
    parser.add_argument("--state", required=True, metavar="COLUMNS", help="the measured state, like q,w")
    parser.add_argument("--input", required=True, metavar="COLUMNS", help="the commands and other known inputs")
    parser.add_argument("--order", metavar="N", help="how many states, or auto, if only some are measured")
    parser.add_argument("--time", metavar="COLUMN", help="the times, like 'stamp (ms)', if the header does not tell")
    parser.add_argument("--known", metavar="NAMES", help="those of the inputs that the controller does not drive")
    parser.add_argument("--modules", metavar="N", help="how many models to fit, or auto")
    parser.add_argument("--labels", metavar="COLUMN", help="names each sample's condition")
    parser.add_argument("--schedule", metavar="COLUMN", help="a signal whose range the modules divide")
    parser.add_argument("--names", metavar="NAMES", help="what to call the modules, like empty,loaded")
    parser.add_argument("--window", metavar="T", help="the smoothing time; chosen from the data if left out")
    parser.add_argument("--latency", metavar="T", help="how long after its row an input acts, like 2ms")
    parser.add_argument("-o", "--output", dest="model", **_FILE, help="the model file to write: .yaml")
    parser.add_argument("--plot", **_FILE, help="plot the fit: .png, .svg or .pdf")
    _json_option(parser, "report")


def _linearize_options(parser: argparse.ArgumentParser) -> None:
    _graph_options(parser)
    signals = {
        "input": "add an input to these signals, and leave their loops closed",
        "open": "put an input in place of these signals",
        "output": "the outputs; the state, if left out",
        "state": "signals to serve as the state, like robot.x",
        "loop": "give the margins at these signals; SIGNAL@BLOCK is only what BLOCK reads",
    }
    for name, text in signals.items():
        parser.add_argument(f"--{name}", **_REPEATED, metavar="SIGNALS", help=text)
    parser.add_argument("--hold", **_REPEATED, metavar="SIGNAL=VALUE", help="its value at equilibrium")
    parser.add_argument("--time", metavar="T", help="take the sources and state machines as they are at this time")
    parser.add_argument("--no-equilibrium", action="store_true", help="linearise at the initial state as it is")
    parser.add_argument(
        "--over", **_REPEATED, metavar="NAME=VALUES", help="a module for each value of a param or signal"
    )
    parser.add_argument("--names", metavar="NAMES", help="what to call the modules, like empty,loaded")
    parser.add_argument("-o", dest="model", **_FILE, help="the model file to write: .yaml")
    parser.add_argument("--plot", **_FILE, help="Bode plots and step responses: .png, .svg or .pdf")
    _json_option(parser, "report")


def _export_options(parser: argparse.ArgumentParser) -> None:
    _graph_options(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", required=True, help="a folder for C, or NAME.fmu")
    parser.add_argument("--float32", action="store_true", help="compute in single precision")


def _run_options(parser: argparse._ActionsContainer) -> None:
    _graph_options(parser)
    parser.add_argument("--duration", metavar="T", help="like 10, 500ms or forever")
    parser.add_argument("--seed", metavar="N", help="the seed of every random stream")
    parser.add_argument("--log", **_FILE, help="write the logged signals: .csv, .npz, .mat or .mcap")
    parser.add_argument("--plot", **_FILE, help="signals and poses: .png, .svg, .pdf; motion: .gif")
    parser.add_argument("--save", **_FILE, help="write the maps that were learned: a new .yaml")
    parser.add_argument("--report", **_FILE, help="write a page of the diagram, plots and poses: .html")
    _json_option(parser, "summary")
    parser.add_argument("--profile", action="store_true", help="then show what each block costs in a tick")
    parser.add_argument("--no-compile", action="store_true", help="run every block as plain Python, for debugging")
    parser.add_argument("--at", **_REPEATED, nargs=2, metavar=("T", "NAME=VALUE"), help="change a param during the run")
    parser.add_argument("--live", action="store_true", help="watch, tune and stop the run from a browser, in real time")
    parser.add_argument("--view", action="store_true", help="show the robot in MuJoCo's viewer, in real time")
    parser.add_argument("--realtime", action="store_true", help="keep to the wall clock, as a run on devices does")
    _device_options(parser, *_DEVICE_FLAGS, "inject")


def _device_options(parser: argparse._ActionsContainer, *names: str) -> None:
    for name in names:
        if name == "inject":
            text = "give an emulated device a fault: arm.elbow=silent@2s"
            parser.add_argument("--inject", **_REPEATED, metavar="FAULT", help=text)
        else:
            parser.add_argument(f"--{name}", action="store_true", help=_DEVICE_FLAGS[name])


def _replay_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recording", type=Path, metavar="RECORDING", help="an .mcap file")
    parser.add_argument("graph", nargs="?", type=Path, metavar="GRAPH", help="the recorded graph, if left out")
    _param_options(parser)
    parser.add_argument("--tolerance", metavar="X", help="how far values may differ")
    _json_option(parser, "report")


def _scan_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("port", metavar="PORT", help="like /dev/ttyUSB0, COM3 or socketcan:can0")
    parser.add_argument("--protocol", metavar="TYPE", help="look only for these devices, like dynamixel or moteus")
    parser.add_argument("--speed", type=int, metavar="N", help="the baud or bit rate to try")
    _json_option(parser, "rig")
