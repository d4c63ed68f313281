"""Has a real chat in a pseudo-terminal and saves its screen as docs/chat.svg.

usage: .venv/bin/python -m scripts.picture [FLAGS FOR agentcli, such as --embedded]
"""

import re
import sys
import tempfile
from itertools import groupby
from pathlib import Path

from rich.console import Console
from rich.style import Style
from rich.text import Text

from tests.support.terminal import Terminal

PICTURE = Path(__file__).resolve().parent.parent / "docs" / "chat.svg"
COLUMNS, PATIENCE = 88, 600
PRICES = """VAT = 0.20


def with_vat(price):
    return round(price * (1 + VAT), 2)
"""


def have_chat(home: Path) -> Terminal:
    project = home / "shop"
    project.mkdir()
    (project / "prices.py").write_text(PRICES)
    terminal = Terminal(
        project, *sys.argv[1:], columns=COLUMNS, rows=40, HOME=str(home), AGENTCLI_HOME=str(home / "own")
    )
    terminal.until(lambda: "% of " in terminal.text, PATIENCE)
    terminal.say("What does with_vat in prices.py do?")
    terminal.see("Esc stops")
    terminal.until(lambda: "Esc stops" not in terminal.text, PATIENCE)
    terminal.say("Change VAT to 0.21 in prices.py")
    terminal.until(lambda: "[y] yes" in terminal.text, PATIENCE)
    return terminal


def save(terminal: Terminal) -> None:
    console = Console(record=True, width=COLUMNS, color_system="standard")
    for row in range(len(terminal.text.splitlines())):
        cells = (terminal.screen.buffer[row][column] for column in range(COLUMNS))
        runs = groupby(cells, lambda cell: Style(color=cell.fg.replace("brown", "yellow"), bold=cell.bold))
        console.print(Text.assemble(*(("".join(cell.data for cell in run), style) for style, run in runs)))
    # Without rich's web fonts, so that showing the picture fetches nothing.
    PICTURE.write_text(
        re.sub(r"@font-face \{.*?\}", "", console.export_svg(title="agentcli"), flags=re.DOTALL)
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        chat = have_chat(Path(scratch).resolve())
        save(chat)
        chat.child.close(force=True)
