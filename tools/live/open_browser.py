"""Opens the page in a browser. Anyone can read a browser's command line, so that names a private file, not the URL."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path


def redirect_path() -> Path | None:
    """A path for the file that redirects to the page, or None if there is no terminal or no screen."""
    screen = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY") or sys.platform in ("darwin", "win32")
    if sys.stderr.isatty() and screen and "SSH_CONNECTION" not in os.environ:
        return Path(tempfile.gettempdir(), f"blockrun-{uuid.uuid4().hex}.html")
    return None


def open_browser(path: Path, url: str) -> None:
    """Write the file that redirects to `url`, and open it."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(f'<meta name="referrer" content="no-referrer"><meta http-equiv="refresh" content="0;url={url}">')
    # In a process of its own, since `webbrowser` may wait for the browser, which may write to the terminal.
    command = [sys.executable, "-P", "-m", "webbrowser", "-t", path.as_uri()]
    nowhere = subprocess.DEVNULL
    subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)
