"""The user's clipboard."""

import base64
import sys

from agentcli.errors import ToolError


def copy(text: str) -> str:
    """Copy it, and say how sure that is."""
    import pyperclip

    try:
        pyperclip.copy(text)
    except (pyperclip.PyperclipException, OSError, UnicodeError):
        if not sys.stderr.isatty():
            raise ToolError("There is no clipboard here. Install xclip or wl-clipboard.") from None
        # OSC 52 also works over ssh, but the terminal never says whether it obeyed.
        sys.stderr.write(f"\x1b]52;c;{base64.b64encode(text.encode('utf-8', 'replace')).decode()}\x07")
        sys.stderr.flush()
        return "Sent to the terminal's clipboard."
    return "Copied."
