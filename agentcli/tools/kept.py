"""What tools keep from one call to the next, such as a browser, until the chat ends."""

import inspect
import logging
import threading
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

_log = logging.getLogger(__name__)


class Closable(Protocol):
    def close(self) -> Any:
        """It may be a coroutine."""


T = TypeVar("T", bound=Closable)


class Kept:
    def __init__(self) -> None:
        self._things: dict[type, Any] = {}
        self._making = threading.RLock()  # tools are called in threads

    def __bool__(self) -> bool:
        return bool(self._things)

    def get(self, kind: type[T], make: Callable[[], T]) -> T:
        """The chat's one thing of this kind, made when it is first wanted."""
        with self._making:
            if kind not in self._things:
                self._things[kind] = make()
            thing: T = self._things[kind]
        return thing

    async def close(self) -> None:
        while self._things:
            kind, thing = self._things.popitem()
            try:
                if inspect.isawaitable(closing := thing.close()):
                    await closing
            except Exception:  # the others must still be closed
                _log.debug("closing %s failed", kind.__name__, exc_info=True)
