"""Fits SIPPY's N4SID to each log in a folder, with the order by its BIC and as given, and prints the models."""

import contextlib
import io
import json
import sys
import time
from pathlib import Path

import numpy as np
from sippy_unipi import system_identification

for path in sorted(Path(sys.argv[1]).glob("*.npz")):
    log = np.load(path)
    y, u = (log[name] - log[name].mean(axis=0) for name in "yu")
    outputs = y.shape[1]
    ways = {
        "auto": {"IC": "BIC", "SS_orders": [outputs, outputs + 12]},  # the range that blockrun searches
        "given": {"SS_fixed_order": int(log["order"])},
    }
    for way, options in ways.items():
        started = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()):
            model = system_identification(y.T.copy(), u.T.copy(), "N4SID", **options)
        found = {name: getattr(model, name).tolist() for name in "ABC"}
        print(json.dumps({"log": path.stem, "way": way, "seconds": time.process_time() - started, **found}))
