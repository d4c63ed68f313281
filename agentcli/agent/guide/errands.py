"""The things that a request can ask for."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Run:
    command: str | None  # None: the model must write it


@dataclass(frozen=True)
class Move:
    path: str
    to: str
    copy: bool = False


@dataclass(frozen=True)
class Delete:
    path: str


@dataclass(frozen=True)
class Create:
    path: str
    sources: tuple[str, ...] = ()


@dataclass(frozen=True)
class Edit:
    path: str
    sources: tuple[str, ...] = ()
    words: str = ""  # the part of the request that it is for; empty for all


@dataclass(frozen=True)
class Strike:
    """Remove the line that these words describe. Asked to leave a line out, a weak model copies it."""

    path: str
    words: str


@dataclass(frozen=True)
class Substitute:
    path: str
    old: str
    new: str


@dataclass(frozen=True)
class Rename:
    """By scope, where `path` defines it."""

    path: str
    old: str
    new: str


@dataclass(frozen=True)
class Pick:
    """The model must say which of these to edit."""

    paths: tuple[str, ...]


@dataclass(frozen=True)
class Chase:
    """Run the tests, and mend what fails."""

    command: str | None


@dataclass(frozen=True)
class Tell:
    """Answer a question."""


Errand = Run | Move | Delete | Create | Edit | Strike | Substitute | Rename | Pick | Chase | Tell
