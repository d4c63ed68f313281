"""Foreseeing the next request while the user types, so that the server can read it ahead."""

from dataclasses import replace

from agentcli.agent import system_prompt
from agentcli.agent.driver import asks_goal_first
from agentcli.agent.session import Session
from agentcli.agent.turn import Ending, Turn
from agentcli.agent.view import View
from agentcli.messages import Item, UserMessage
from agentcli.store.chat import Chat
from agentcli.store.entries import Entry

_STAND_IN = UserMessage("Hello")


async def read_ahead(session: Session, turn: Turn) -> Ending:
    """It changes nothing. A server beyond the local network is sent nothing until the user asks."""
    model = session.connection.current
    if not (model and session.config.settings.read_ahead and model.server.api.address.is_local):
        return Ending()
    if model.info.remote:  # the server is local, but would pass it on
        return Ending()
    if asks_goal_first(session, model):
        from agentcli.agent.guided.questions import GOAL

        # Not the chat: a server that keeps one prompt would finish reading it, and then drop it for this.
        model.read_ahead(GOAL.prompt(_STAND_IN.text))
        return Ending()
    # `no_save` leaves a handoff note for the chat itself to take.
    config = session.config.changed(no_save=True)
    foreseen = replace(session, config=config, chat=_Unsaved(session.chat), _view=View())
    await system_prompt.open_chat(foreseen, model, turn)
    groups = (session.toolbox.groups.get(name) for name in foreseen.view.groups)
    if any(group and group.start and not group.names for group in groups):
        return Ending()  # its tools, which come before the history, are not known until it starts
    prompt = foreseen.prompt([*foreseen.view.messages, _STAND_IN])
    if model.measure(prompt) < foreseen.budget(model).full:  # else a compaction comes first
        model.read_ahead(prompt)
    return Ending()


class _Unsaved(Chat):
    def __init__(self, chat: Chat) -> None:
        super().__init__(chat.folder, chat.header)
        self.branch = list(chat.branch)

    def append(self, item: Item) -> Entry:
        self.branch.append(Entry("", None, 0, item))
        return self.branch[-1]
