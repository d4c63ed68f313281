"""What slash commands and front ends need of the program that they run in."""

from pathlib import Path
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

    def new_chat(self) -> None: ...

    async def change_folder(self, root: Path) -> None:
        """Start a new chat in another project, with that project's settings."""
