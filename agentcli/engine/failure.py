"""Why the engine did not start, read from its log."""

import re

# In order of precedence: llama.cpp follows the cause with several lines that only say it failed.
CAUSES = (
    (r"invalid magic|failed to read magic", "It is not a GGUF file; give --model one that is."),
    (
        r"unknown (model architecture|pre-tokenizer)",
        "This llama.cpp does not know the model; upgrade the xllamacpp package or choose another model.",
    ),
    (
        r"insufficient memory|out of memory|failed to allocate|bad_alloc|cannot allocate|MemoryError",
        "There is not enough memory; close other programs, or use a shorter context or a smaller model.",
    ),
    (
        r"corrupted or incomplete|failed to read|failed to load GGUF split",
        "The file is damaged or a part is missing; delete it and download it again.",
    ),
    (r"couldn't bind|failed to bind", "Another program took its port; start agentcli again."),
    (r"ImportError|ModuleNotFoundError", "Reinstall agentcli with its `embedded` extra."),
    (r"error loading model| E |Error: ", "Try another model."),
)
EXIT_CODES = {
    -9: "The system killed it, most likely for lack of memory; use a shorter context or a smaller model.",
    -4: "This processor lacks instructions that the xllamacpp build needs; build that package from source.",
}
_LINE_START = re.compile(r"^[\d.]+ [A-Z] +(\w+: )?")


def explain(log_tail: str, exit_code: int) -> str:
    if exit_code in EXIT_CODES:
        return EXIT_CODES[exit_code]
    lines = log_tail.splitlines()
    for pattern, advice in CAUSES:
        if line := next((line for line in lines if re.search(pattern, line)), None):
            return f"{advice} llama.cpp said: {_printable(_LINE_START.sub('', line))}."
    last = f" Its last words: {_printable(lines[-1])}." if lines else ""
    return f"It ended with exit code {exit_code}; try another model.{last}"


def _printable(line: str) -> str:
    return "".join(filter(str.isprintable, line))[:200].rstrip(". ")
