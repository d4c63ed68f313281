"""How long a context to load a model with, and how much memory is left to keep old prompts in."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentcli.engine.header import read_shape
from agentcli.engine.names import parts_of

LONGEST, SHORTEST, STEP = 32768, 4096, 1024
MEMORY_SHARE = 0.8  # the rest is for the system, the editor and the commands that the agent runs
WORKING_MEMORY = 1 << 29  # llama.cpp's compute buffers
MIB = 1 << 20


@dataclass(frozen=True, slots=True)
class Sizing:
    context: int
    cache_mib: int


def size_for(model: Path, requested: int | None, memory: int) -> Sizing:
    shape = read_shape(model)
    weights = sum(p.stat().st_size for p in map(model.with_name, parts_of(model.name)) if p.is_file())
    spare = int(memory * MEMORY_SHARE) - weights - WORKING_MEMORY
    per_token = _bytes_per_token(shape)
    affordable = spare // per_token // STEP * STEP if per_token else LONGEST
    context = requested or max(SHORTEST, min(LONGEST, affordable))
    context = min(context, shape.get("context_length") or context)
    # llama.cpp's own allowance for parked prompts is 8 GiB, whatever the machine has.
    return Sizing(context, min(8192, max(0, spare - context * per_token) // 2 // MIB))


def _bytes_per_token(shape: Mapping[str, Any]) -> int:
    """16-bit keys and values in each attention layer. Too high for sliding windows, which is safe."""
    try:
        heads = shape.get("attention.head_count_kv") or shape["attention.head_count"]
        if not isinstance(heads, list):
            heads = [heads] * (shape["block_count"] // shape.get("full_attention_interval", 1))
        key = shape.get("attention.key_length") or shape["embedding_length"] // shape["attention.head_count"]
        return int(2 * sum(heads) * (key + shape.get("attention.value_length", key)))
    except (KeyError, TypeError, ZeroDivisionError):
        return 0
