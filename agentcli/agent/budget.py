"""Shares of the window. Fixed reserves would leave nothing of a small one."""

from dataclasses import dataclass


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
