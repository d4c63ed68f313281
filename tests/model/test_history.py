from hypothesis import given
from hypothesis import strategies as st

from agentcli.messages import AssistantMessage, Call, Note, Result, ToolMessage, ToolSpec, UserMessage
from agentcli.model.prompt import Prompt
from agentcli.model.protocols import PROTOCOLS
from tests.support.history_rules import problem_with

ids = st.sampled_from(["aaaaaaaa1", "aaaaaaaa2", "aaaaaaaa3"])
words = st.sampled_from(["", "some words"])
calls = st.lists(ids, unique=True).map(lambda chosen: tuple(Call("look", {}, call_id) for call_id in chosen))
images = st.sampled_from([(), ("data:image/png;base64,AA==",)])
messages = st.one_of(
    st.builds(UserMessage, words, images=images),
    st.builds(AssistantMessage, words, calls, stopped=st.just(False), usage=st.none()),
    st.builds(ToolMessage, ids, st.just("look"), st.builds(Result, words, images=images)),
    st.just(Note("a note")),
    words.map(lambda text: AssistantMessage(text, stopped=True)),
)
TOOLS = [ToolSpec("look", "Look.", {"type": "object", "properties": {}})]


@given(st.lists(messages, max_size=12), st.sampled_from(list(PROTOCOLS.values())))
def test_any_sequence_of_messages_renders_in_the_safe_shape(history, protocol):
    request = protocol.request(Prompt("System.", [*history, UserMessage("Go")], TOOLS))
    assert problem_with(request) is None
