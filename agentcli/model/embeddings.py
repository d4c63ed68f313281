"""The one place from which embeddings are asked for."""

import math
import re
from array import array
from collections.abc import Sequence
from typing import Any, TypeAlias

from agentcli.errors import ServerError
from agentcli.model.api import Api
from agentcli.model.faults import Fault, Kind

Vector: TypeAlias = "array[float]"  # of length 1, so that a dot product is a cosine

# Some families were trained with a word before each query, and another before each passage.
_PREFIXES = (
    (r"nomic-embed-text", "search_query: ", "search_document: "),
    (r"\be5-", "query: ", "passage: "),
    (r"embeddinggemma", "task: search result | query: ", "title: none | text: "),
    (r"bge-\w+-en|mxbai-embed|arctic-embed", "Represent this sentence for searching relevant passages: ", ""),
)
_TOO_LONG = re.compile(r"too (?:large|long)|larger than|context (?:size|length)", re.IGNORECASE)
_SHORTEST = 60  # characters: if even this is refused, length is not the trouble
_SECONDS = 300  # for one request, which may have to load the model


class Embedder:
    def __init__(self, api: Api, model: str, identity: str = "") -> None:
        """`identity` tells it from other models in the cache, where its name does not."""
        self.model = model
        self.identity = identity or model
        self._api = Api(api.address, api.token, _SECONDS)
        rows = (row[1:] for row in _PREFIXES if re.search(row[0], model, re.IGNORECASE))
        self._before_query, self._before_passage = next(rows, ("", ""))

    async def query(self, text: str) -> Vector:
        return (await self._embed([self._before_query + text]))[0]

    async def passages(self, texts: Sequence[str]) -> list[Vector]:
        return await self._embed([self._before_passage + text for text in texts])

    async def _embed(self, texts: list[str]) -> list[Vector]:
        """A text that is too long for the model is embedded by its start. Raises ServerError."""
        try:
            reply = await self._api.post("/v1/embeddings", {"model": self.model, "input": texts})
        except Fault as fault:
            too_long = fault.kind is Kind.OVERFLOW or _TOO_LONG.search(fault.cause)
            if not too_long or max(map(len, texts)) <= _SHORTEST:
                raise
            if len(texts) == 1:
                return await self._embed([texts[0][: len(texts[0]) // 2]])
            return [vector for text in texts for vector in await self._embed([text])]
        try:
            rows = sorted(reply["data"], key=lambda row: row.get("index", 0))
            vectors = [_unit(row["embedding"]) for row in rows]
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
            vectors = []
        if len(vectors) != len(texts) or len(set(map(len, vectors))) != 1:
            raise ServerError(f"{self.model} did not give one vector for each text. Check embedding_model.")
        return vectors


def _unit(values: Any) -> Vector:
    length = math.hypot(*values)
    if not 0 < length < math.inf:
        raise ValueError(length)
    return array("f", [value / length for value in values])
