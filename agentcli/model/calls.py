"""Turning a name and the text of its arguments into a call."""

import json

from agentcli.messages import Call

CUT_OFF = (
    "this call was cut off by the length limit, so it was not run. Write less in one call: "
    "create the file with its first part, then add each further part with append."
)


def parse_call(name: str, arguments: str, *, cut_off: bool = False) -> Call:
    """A call whose arguments cannot be read keeps `{}`: one malformed call in the history fails every later request."""
    name = name or "unnamed"
    if cut_off:
        return Call(name, {}, problem=CUT_OFF)
    try:
        parsed = json.loads(arguments or "{}", strict=False)
    except (ValueError, RecursionError) as error:
        return Call(name, {}, problem=f"the arguments are not valid JSON ({error}). Send the call again.")
    if not isinstance(parsed, dict):
        return Call(name, {}, problem="the arguments must be one JSON object. Send the call again.")
    return Call(name, parsed)
