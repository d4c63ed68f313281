"""A safetensors checkpoint: the files it takes, and the architectures that can be converted."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentcli.errors import UsageError

CONFIG = "config.json"
TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
TEMPLATE = "chat_template.jinja"
POOLING = "1_Pooling/config.json"  # marks an embedding model of sentence-transformers
_SHARD = re.compile(r"model-\d{5}-of-(\d{5})\.safetensors")


@dataclass(frozen=True, slots=True)
class Architecture:
    family: str
    model_type: str  # in config.json
    vocab_size: int  # tells the family's tokenizer from others with the same model_type
    gguf_name: str
    pre_tokenizer: str  # llama.cpp's name for the way text is split before merging
    template_repairs: tuple[tuple[str, str], ...] = ()


_SMOLLM3_REPAIRS = (
    # Its template leaves calls out of the history. The model then repeats them, and llama.cpp, which
    # learns the syntax of a call by rendering one, returns new calls as plain text.
    (
        r"""{{- content.lstrip("\n") + "<|im_end|>\n" -}}""",
        r"""{{- content.lstrip("\n") -}}
        {%- for call in message.tool_calls or [] -%}
            {{- "\n" if content or not loop.first else "" -}}
            {{- '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' -}}
            {%- set arguments = call.function.arguments -%}
            {{- (arguments if arguments is string else arguments | tojson) + "}\n</tool_call>" -}}
        {%- endfor -%}
        {{- "<|im_end|>\n" -}}""",
    ),
)

ARCHITECTURES = (
    Architecture("SmolLM2", "llama", 49152, "llama", "smollm"),
    Architecture("SmolLM3", "smollm3", 128256, "smollm3", "llama-bpe", _SMOLLM3_REPAIRS),
)
BERT = Architecture("BERT", "bert", 30522, "bert", "default")  # uncased English; it embeds, and cannot chat


def architecture_of(config: Mapping[str, Any], repo: str, *, embeds: bool) -> Architecture:
    key = (config.get("model_type"), config.get("vocab_size"))
    for row in (BERT,) if embeds else ARCHITECTURES:
        if key == (row.model_type, row.vocab_size) and not config.get("rope_scaling"):
            return row
    raise not_convertible(repo)


def not_convertible(repo: str) -> UsageError:
    families = " and ".join(row.family for row in ARCHITECTURES)
    return UsageError(
        f"{repo} has no GGUF model, and agentcli can convert only {families} from safetensors, and uncased "
        "BERT for embeddings. Name a GGUF repository; such names usually end in -GGUF."
    )


def needed_files(paths: Iterable[str]) -> list[str]:
    """Those of the paths that a conversion reads; empty when one is missing."""
    present = set(paths)
    weights = ["model.safetensors"]
    if shard := next(filter(None, map(_SHARD.fullmatch, sorted(present))), None):
        weights = [f"model-{number:05}-of-{shard[1]}.safetensors" for number in range(1, int(shard[1]) + 1)]
    needed = [CONFIG, TOKENIZER, TOKENIZER_CONFIG, *present & {TEMPLATE, POOLING}, *weights]
    return needed if present.issuperset(needed) else []


def chat_template(files: Mapping[str, Path]) -> str:
    if TEMPLATE in files:
        return files[TEMPLATE].read_text(encoding="utf-8")
    template = read_json(files[TOKENIZER_CONFIG]).get("chat_template")
    return template if isinstance(template, str) else ""


def read_json(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))
