"""query_data on a 100 MB CSV, beside one bare pass of Python's csv module over the same file.

Run: python benchmarks/data.py (Linux or macOS). Each row comes from a fresh process. Processor seconds and peak
memory add the asking process to the one that answers. It fails if a peak passes 300 MB, if a sum is wrong, or
if the second query is not much quicker than the first.
"""

import asyncio
import csv
import os
import resource
import subprocess
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

from agentcli.workspace.tables.asking import ask
from agentcli.workspace.tables.question import Options, Question

SIZE = 100_000_000
MOST_MEGABYTES = 300
STYLES = {"clean": (",", ".", "%Y-%m-%d", "utf-8"), "German": (";", ",", "%d.%m.%Y", "cp1252")}
QUERIES = {
    "first query": "SELECT sum(round(price * 100)) FROM data",
    "second query": "SELECT sum(round(price * 100)) FROM data WHERE day > '2000'",
    "sort all": "SELECT * FROM data ORDER BY note, price",
}


def write(path, separator, mark, dates, encoding):
    """Gives the sum of the prices, in cents."""
    days = [(date(2020, 1, 1) + timedelta(n)).strftime(dates) for n in range(1500)]
    cities = ["Köln", "Paris", "Oslo", "Austin"]
    size = row = total = 0
    with path.open("w", encoding=encoding) as file:
        file.write(separator.join(["id", "day", "city", "qty", "price", "note"]) + "\n")
        while size < SIZE:
            row += 1
            total += (cents := row * 7919 % 1_000_003)
            price, note = f"{cents // 100}{mark}{cents % 100:02}", f'"order {row * 31 % 99991}, sent by post"'
            cells = [str(row), days[row % 1500], cities[row % 4], str(row % 50), price, note]
            size += file.write(separator.join(cells) + "\n")
    return total


def measure_here(action, path, style):
    start, last = sum(os.times()[:4]), ""
    if action == "bare":
        with path.open(encoding=STYLES[style][3], newline="") as file:
            sum(1 for _ in csv.reader(file, delimiter=STYLES[style][0]))
    else:
        question = Question(str(path), QUERIES[action], Options(), 1, 2000, str(path.parent / "shelf"))
        last = asyncio.run(ask(question)).text.rpartition("\n")[2]
    peak = sum(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(sum(os.times()[:4]) - start, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, last)


def measure(action, path, style):
    seconds, peak, last = subprocess.check_output(
        [sys.executable, __file__, action, path, style], text=True
    ).split(" ", 2)
    return float(seconds), float(peak), last.strip()


def main():
    print("file     action        seconds  bare    ratio  peak MB  bare MB")
    for style, spelling in STYLES.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder).resolve() / "sales.csv"
            total = write(path, *spelling)
            bare, bare_peak, _ = measure("bare", path, style)
            found = {action: measure(action, path, style) for action in QUERIES}
        for action, (seconds, peak, _) in found.items():
            print(
                f"{style:8} {action:13} {seconds:<8.2f} {bare:<7.2f} {seconds / bare:<6.2f} "
                f"{peak:<8.0f} {bare_peak:.0f}"
            )
        first, second = found["first query"], found["second query"]
        assert first[2] == second[2] == str(total), "wrong sum"
        assert max(peak for _, peak, _ in found.values()) < MOST_MEGABYTES, "too much memory"
        assert second[0] * 5 < first[0], "the second query loaded the file again"


if __name__ == "__main__":
    if len(sys.argv) == 4:
        measure_here(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
    else:
        main()
