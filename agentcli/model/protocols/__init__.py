"""The three ways in which calls travel between agentcli and a model."""

from agentcli.model.protocols.base import CallProtocol
from agentcli.model.protocols.forced_json import ForcedJson
from agentcli.model.protocols.native import Native
from agentcli.model.protocols.text import Text

PROTOCOLS: dict[str, CallProtocol] = {
    protocol.name: protocol for protocol in (Native(), Text(), ForcedJson())
}
