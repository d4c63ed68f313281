"""What was learned about each model by using it."""

from contextlib import suppress
from pathlib import Path

from agentcli.messages import Json
from agentcli.store import private

FORMAT = 1


class Learned:
    def __init__(self, data: Path) -> None:
        self.path = data / "models.json"

    def about(self, model: str) -> Json:
        return dict(self._models().get(model, {}))

    def remember(self, model: str, **facts: object) -> None:
        models = self._models()
        self._write(models | {model: models.get(model, {}) | facts})

    def forget(self, model: str | None = None) -> None:
        """Forget one model, or all."""
        self._write({name: facts for name, facts in self._models().items() if model not in (None, name)})

    def _models(self) -> Json:
        return dict(private.read_document(self.path, FORMAT).get("models", {}))

    def _write(self, models: Json) -> None:
        with suppress(OSError):  # it is only learned again
            private.write_document(self.path, FORMAT, {"models": models})
