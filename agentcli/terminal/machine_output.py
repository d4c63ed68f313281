"""Events as JSON, for scripts. The names here are promised to them."""

import re
from dataclasses import asdict

from agentcli.events import Event, Outcome
from agentcli.messages import Json

_ONLY_IF_SET = ("error", "input_partly_read", "facts", "checks", "problems")


def result(outcome: Outcome) -> Json:
    fields = asdict(outcome)
    del fields["exit_code"], fields["syntax"], fields["draft"]
    return {name: value for name, value in fields.items() if value or name not in _ONLY_IF_SET}


def event(happened: Event) -> Json:
    if isinstance(happened, Outcome):
        return {"type": "result"} | result(happened)
    fields = asdict(happened)
    for key in ("seen", "images"):  # bookkeeping, and megabytes of base64
        fields.get("result", {}).pop(key, None)
    return {"type": re.sub(r"(?<!^)(?=[A-Z])", "_", type(happened).__name__).lower()} | fields
