"""What a model's name asks for, and which of a repository's files answer it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

_SEGMENT = r"\w(?:[\w.-]*\w)?"
_REFERENCE = re.compile(
    rf"(?P<repo>{_SEGMENT}/{_SEGMENT})(?::(?P<quant>[\w.-]+)|/(?P<file>.+\.gguf))?/?", re.ASCII | re.I
)
_HUB_ADDRESS = re.compile(
    r"(?:https?://)?(?:huggingface|hf)\.co/([^/]+/[^/?]+)(?:/(?:blob|resolve|tree)/main\b)?([^?]*).*"
)
_PART = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)", re.I)
# Image projectors, calibration data and draft heads are GGUF files too, but cannot chat.
_NOT_A_MODEL = re.compile(r"mmproj|^imatrix|[._-]imatrix\.gguf$|^mtp-", re.I)
PREFERRED_QUANTS = ("Q4_K_M", "Q4_K_XL", "MXFP4", "Q4_K_S", "IQ4_XS", "Q4_0", "Q5_K_M", "Q6_K", "Q8_0", "F16")


@dataclass(frozen=True, slots=True)
class Reference:
    repo: str
    quant: str = ""
    file: str = ""


def parse(name: str) -> Reference | None:
    if address := _HUB_ADDRESS.fullmatch(name):
        name = address[1] + address[2]
    match = _REFERENCE.fullmatch(name)
    return Reference(match["repo"], match["quant"] or "", match["file"] or "") if match else None


def models_in(paths: Iterable[str]) -> dict[str, list[str]]:
    """Each whole model among the paths, with its parts in order. One that lacks a part is left out."""
    present = set(paths)
    models = {}
    for path in sorted(present):
        if path.lower().endswith(".gguf") and not _NOT_A_MODEL.search(PurePosixPath(path).name):
            parts = parts_of(path)
            if parts and present.issuperset(parts):
                models[_PART.sub("", path)] = parts
    return models


def parts_of(path: str) -> list[str]:
    split = _PART.search(path)
    if not split:
        return [path]
    return [_PART.sub(f"-{number:05}-of-{split[2]}", path) for number in range(1, int(split[2]) + 1)]


def choose(reference: Reference, paths: Iterable[str]) -> list[str]:
    """The parts of the model that is asked for; empty when the paths do not hold it."""
    models = models_in(paths)
    if reference.file:
        wanted = _PART.sub("", reference.file).lower()
        found = [name for name in models if f"/{name.lower()}".endswith(f"/{wanted}")]
    elif reference.quant:
        found = [name for name in models if has_quant(name, reference.quant)]
    else:
        preferred = ([name for name in models if has_quant(name, quant)] for quant in PREFERRED_QUANTS)
        found = next(filter(None, preferred), list(models))
    return models[min(found, key=len)] if found else []


def has_quant(name: str, quant: str) -> bool:
    """Whole words only: Q6_K is not Q6_K_L, and F16 is not BF16."""
    return bool(re.search(rf"(?:^|[-_./]){re.escape(quant)}[-./]", name, re.I))
