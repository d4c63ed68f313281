"""Asking for the address and undefined-behaviour sanitizers, and cutting their reports to what matters."""

import os
import re
from pathlib import Path

OPTIONS = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")
VARIABLES = {
    "ASAN_OPTIONS": "allow_addr2line=1:handle_abort=1",  # clang's own symbolizer is a package apart
    "UBSAN_OPTIONS": "print_stacktrace=1",
}
# Of the compiler, or of the program before it has begun.
UNUSABLE = re.compile(
    r"(?:cannot (?:find|open)|not found|unsupported|unrecognized|cannot specify|error while loading)"
    r".*(?:[ab]san|libclang_rt|-fsanitize)"
    r"|Shadow memory range interleaves|ReserveShadowMemoryRange failed|ASan runtime does not come first"
)

_START = re.compile(
    r"^=+\n==\d+==|^==\d+==|^\w+Sanitizer:DEADLYSIGNAL|^.*: runtime error: |^WARNING: \w+Sanitizer", re.M
)
_FRAME = re.compile(
    r" +#\d+ (?:0x\w+ in )?(?P<function>.+?) (?P<file>(?:[A-Za-z]:)?[^\s:]*(?:/[^:]*)?):(?P<line>\d+)"
)
_SAYS = re.compile(
    r"Sanitizer: |runtime error: |^ *(?:READ|WRITE|Read|Write|Previous \w+) of size|is located \d|^\w+ leak of"
    r"|by thread .*here:|<== Memory access|Hint: address points"
)
_ADDRESSES = re.compile(
    r"^==\d+==(?:ERROR: )?| (?:on (?:unknown )?address|at|on) 0x.*| ?\[0x\w+,0x\w+\)|0x\w{8,} | by thread T0|^ +"
)
_FRAMES = 4  # of each stack
_LINES = 24


def shortened(output: str, root: Path, source: str) -> str:
    """What the program printed, then the error with the frames that are the user's."""
    if not (start := _START.search(output)):
        return output
    kept, frames = [], 0
    for line in output[start.start() :].split("\n"):
        if frame := _FRAME.match(line):
            file = Path(os.path.normpath(root / frame["file"]))
            if frames < _FRAMES and (
                frame["file"] == source or (file.is_relative_to(root) and file.is_file())
            ):
                kept.append(f"  {frame['file']}:{frame['line']} in {frame['function'][:80]}")
                frames += 1
        elif _SAYS.search(line) and not line.startswith("SUMMARY"):
            kept.append(_ADDRESSES.sub("", line))
            frames = 0
        elif not line:  # the next stack counts only if its heading does
            frames = _FRAMES
    return output[: start.start()] + "\n".join(kept[:_LINES]) if kept else output
