"""The run folder: its files, its lock, and the rule that a different command never touches it."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lcnn_jax.errors import RunError
from lcnn_jax.files import exclusive, is_vacant, write_atomically
from lcnn_jax.training.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from lcnn_jax.training.description import Description


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def _description_file(self) -> Path:
        return self.path / "run.json"

    @property
    def exists(self) -> bool:
        return self._description_file.is_file()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the folder, which must be new, empty or a run."""
        if not self.exists and not is_vacant(self.path):
            raise RunError(f"{self.path} exists and is not a run: choose a new folder")
        with exclusive(self.path):
            yield

    def description(self) -> Description:
        if not self.exists:
            raise RunError(f"{self.path} is not a run: it has no {self._description_file.name}")
        with self.reading():
            return Description.from_json(self._description_file.read_text(encoding="utf-8"))

    def require_same(self, wanted: dict[str, Any]) -> None:
        """Refuse to go on in a run whose description differs in any of these fields."""
        if not self.exists:
            return
        if differences := _differences(vars(self.description()), wanted):
            raise RunError(
                f"{self.path} holds a run of a different command ({'; '.join(differences)}). "
                "It is unchanged: choose a new folder, or delete it."
            )

    def describe(self, description: Description) -> None:
        if not self.exists:
            write_atomically(self._description_file, description.to_json())

    def checkpoint(self) -> Checkpoint | None:
        with self.reading():
            return load_checkpoint(self.path / "checkpoint")

    def save(self, checkpoint: Checkpoint) -> None:
        try:
            save_checkpoint(self.path / "checkpoint", checkpoint)
        except ValueError as error:  # how TensorStore reports a failed write
            raise OSError(str(error).splitlines()[0]) from error

    def write_metrics(self, history: list[dict[str, Any]]) -> None:
        text = io.StringIO()
        columns = dict.fromkeys(name for metrics in history for name in metrics)
        writer = csv.DictWriter(text, list(columns), lineterminator="\n")
        writer.writeheader()
        writer.writerows(history)
        write_atomically(self.path / "metrics.csv", text.getvalue())

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Name the run in whatever goes wrong while its files are interpreted."""
        try:
            yield
        except RunError as error:
            raise RunError(f"{self.path} cannot be loaded: {error}") from error
        except Exception as error:  # Orbax and TensorStore report damage in many ways
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise RunError(f"{self.path} is damaged or unreadable ({cause})") from error


def _differences(stored: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    differences = []
    for name, value in wanted.items():
        if isinstance(value, dict):
            differences += _differences(stored[name], value)
        elif name in ("classes", "clips", "init") and stored[name] != value:
            differences.append(f"different {'starting weights' if name == 'init' else name}")
        elif stored.get(name) != value:
            differences.append(f"{name} was {stored.get(name)}, and is now {value}")
    return differences
