"""The HTML page that shows a run, a recording, a sweep or a search for params. docs/report.md describes it.

Python gathers plain data, `document` wraps it with the scripts of this folder, and they draw it in the browser.
"""

from .graph import block_params
from .html_file import pack, to_json
from .machines import transitions_between
from .outcome import MOST_EVENTS, Event, bands, score, timing_summary
from .recording import report_recording
from .run import RunReport, change_text, first_events, last_events, report
from .sweep import report_sweep
from .tune import report_tuning
