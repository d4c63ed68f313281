"""What slash commands and front ends need of the program that they run in."""

from typing import Protocol

from agentcli.agent.session import Session
from agentcli.agent.turn import Turn, Work
from agentcli.events import Person
from agentcli.store.chats import Shelf


class Host(Protocol):
    session: Session
    shelf: Shelf

    def start(self, work: Work, person: Person) -> Turn: ...

    def resume(self, chat_id: str) -> None: ...
