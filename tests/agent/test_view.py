from agentcli.agent.view import View
from agentcli.messages import AssistantMessage, Compacted, Note, Result, Rewound, ToolMessage, UserMessage
from agentcli.store.chat import Chat

READ = ToolMessage("abcdefghi", "edit_file", Result("done", changed=("a.py",), seen={"a.py": "1"}))
FIRST = Compacted((Note("the gist"), READ), "the gist")
SECOND = Compacted((Note("the gist"), AssistantMessage("two")))


def twice_compacted(folder):
    chat, view = Chat(folder, {}), View()
    for item in (UserMessage("one"), READ, FIRST, UserMessage("two"), SECOND, UserMessage("three")):
        chat.append(item)
        view = view.of(chat.branch)
    return view


def knowledge(view):
    return view.messages, view.seen, view.changed, view.summary, view.said


def test_a_resumed_chat_is_seen_as_it_was_while_it_grew(tmp_path):
    live = twice_compacted(tmp_path)
    resumed = View().of(Chat.read(tmp_path).branch)
    assert knowledge(resumed) == knowledge(live)
    assert resumed.messages == [*SECOND.messages, UserMessage("three")]
    assert (resumed.seen, list(resumed.changed), resumed.summary) == ({}, ["a.py"], "the gist")


def test_going_back_past_a_compaction_shows_the_one_before(tmp_path):
    twice_compacted(tmp_path)
    chat = Chat.read(tmp_path)
    view = View().of(chat.branch)
    chat.branch_from(chat.user_entries[1].parent, Rewound())
    view = view.of(chat.branch)
    assert view.messages[:2] == list(FIRST.messages)
    assert view.seen == {"a.py": "1"}
