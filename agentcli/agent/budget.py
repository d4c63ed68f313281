"""Shares of the window. Fixed reserves would leave nothing of a small one."""

from dataclasses import dataclass

MIN_ROOM = 700  # below this, one result and a reply do not fit


@dataclass(frozen=True)
class Budget:
    window: int
    fixed: int = 0  # what the system prompt and the tools take

    @property
    def room(self) -> int:
        return max(self.window - self.fixed, 0)

    @property
    def instructions(self) -> int:
        return self.window // 6

    @property
    def result(self) -> int:
        # Even in a huge window, every token is read at laptop speed.
        return max(min(self.room // 4, 8000), 150)

    @property
    def attachments(self) -> int:
        """For files that the user only named, and that the model may not need."""
        return min(self.room // 4, 2000)

    @property
    def input(self) -> int:
        """For one message, or what is piped in."""
        return self.room // 2

    # Compaction starts when the chat is `full`. Each one costs the cache, so it frees a lot at once: hiding
    # is enough only if that leaves the chat `roomy`, and a summary aims at the sum of the shares below.

    @property
    def full(self) -> int:
        return self.fixed + self.room * 75 // 100

    @property
    def roomy(self) -> int:
        return self.fixed + self.room * 45 // 100

    @property
    def after_compaction(self) -> int:
        return self.fixed + self.room * 65 // 100

    @property
    def tail(self) -> int:
        return self.room * 15 // 100

    @property
    def summary(self) -> int:
        return min(self.room // 10, 800)

    @property
    def request(self) -> int:
        return self.room * 30 // 100

    @property
    def user_words(self) -> int:
        return self.room * 20 // 100

    @property
    def lists(self) -> int:
        return self.room * 5 // 100
