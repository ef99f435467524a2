"""The HTML page that shows a run, a recording or a sweep. docs/report.md describes it.

Python gathers plain data, `document` wraps it with the scripts of this folder, and they draw it in the browser.
"""

from .graph import block_params
from .html_file import document, pack, to_json
from .outcome import MOST_EVENTS, bands, punctuality, score
from .recording import report_recording
from .run import (
    NOT_KEPT,
    RUN_SCRIPTS,
    RunReport,
    change_text,
    first_events,
    last_events,
    python_notes,
    report,
    run_data,
)
from .sweep import report_sweep

__all__ = [
    "MOST_EVENTS",
    "NOT_KEPT",
    "RUN_SCRIPTS",
    "RunReport",
    "bands",
    "block_params",
    "change_text",
    "document",
    "first_events",
    "last_events",
    "pack",
    "punctuality",
    "python_notes",
    "report",
    "report_recording",
    "report_sweep",
    "run_data",
    "score",
    "to_json",
]
