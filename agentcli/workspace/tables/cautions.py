"""What must be said with a result, lest it be taken for more than it is."""

import re
from collections.abc import Iterator, Sequence

from agentcli.errors import ToolError
from agentcli.workspace.tables.schema import Field, Table
from agentcli.workspace.tables.sql import without_text
from agentcli.workspace.tables.wording import as_typed

# A type, a use that SQLite allows but gives a misleading result for, and what to say. NAME is the column.
_PITFALLS = (
    (
        "text",
        r"\b(?:sum|avg|total) *\( *NAME|NAME *(?:[<>=!]=?|<>|between|in *\() *-?[0-9]|NAME *[*/]|[\w)] *[*/] *NAME",
        "{0} is text, not a number: quote what it is compared with, or CAST({0} AS REAL) where that is right.",
    ),
    ("boolean", r"NAME *(?:[=!]=?|<>|like) *''", "{0} holds 1 and 0: compare it with those, unquoted."),
    (
        "date",
        r"NAME *(?:[<>=!]=?|<>|between) *[0-9]",
        "{0} holds dates as text: compare it with '2024-01-31'.",
    ),
)


def cautions(query: str, tables: list[Table], used: dict[str, set[str]]) -> Iterator[str]:
    """Raises ToolError if the query names a column that is in doubt."""
    code = " ".join(without_text(query).split())
    for table in tables:
        if (columns := used.get(table.name.lower())) is None:
            continue
        yield from table.notes
        for field in table.fields:
            if field.name.lower() in columns:
                yield from _about(field, code)


def _about(field: Field, code: str) -> Iterator[str]:
    name = r'(?<!\w)(?:\w+\.)?["`\[]?' + re.escape(field.name).replace('"', '"+') + r'["`\]]?(?!\w)'
    if field.doubt and re.search(name, code, re.IGNORECASE):
        raise ToolError(
            f"{field.doubt} Call again with the one that is right; ask the user if you cannot tell."
        )
    yield from filter(None, (field.doubt, field.note))
    for type, use, caution in _PITFALLS:
        if field.type == type and re.search(use.replace("NAME", name), code, re.IGNORECASE):
            yield caution.format(as_typed(field.name))


def division(query: str, rows: Sequence[Sequence[object]], names: list[str]) -> list[str]:
    code = re.sub(r'"[^"]*"', "name", without_text(query))
    if not rows or "/" not in code:
        return []
    # A result that has a fraction anywhere was probably not truncated.
    places = [at for at, name in enumerate(names) if "/" in name] or range(len(names))
    values = [row[at] for row in rows for at in places]
    if any(isinstance(value, float) and not value.is_integer() for value in values) or re.search(
        r"\d\.\d", code
    ):
        return []
    return ["An integer divided by an integer drops the remainder; 1.0 * a / b keeps it."]
