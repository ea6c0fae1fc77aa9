"""Errors that the user can put right. The command prints them without a traceback."""

import difflib
import math
from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import Any, get_args


class LcnnError(Exception):
    """Base of every error whose message is written for the user."""


class SettingError(LcnnError, ValueError):
    """A setting, or a combination of settings, is impossible."""


class DataError(LcnnError, ValueError):
    """A file or dataset cannot be used. The message names it."""


class NotPicturesError(DataError):
    """What was given as colour or depth looks like features."""


class RunError(LcnnError):
    """A run folder cannot be written, resumed or loaded, or its training failed."""


class ArgumentError(LcnnError, TypeError):
    """A function was given the wrong kind of thing."""


def require_path(name: str, value: Any) -> Path:
    if not isinstance(value, str | PathLike):
        raise ArgumentError(f"{name} must be a path, not {type(value).__name__}")
    return Path(value).expanduser()


def require_known(given: Collection[str], settings: Collection[str]) -> None:
    """Refuse a keyword that names no setting."""
    for name in sorted(set(given) - set(settings)):
        close = difflib.get_close_matches(name, settings, n=1)
        hint = f"; did you mean {close[0]}?" if close else ""
        raise SettingError(f"there is no setting called {name}{hint}")


def require_flag(name: str, value: Any) -> None:
    if value not in (True, False):
        raise SettingError(f"{name} must be True or False, not {value!r}")


def require_number(
    name: str, value: Any, *, positive: bool = False, below: float = math.inf
) -> None:
    """Refuse a setting that is not a number from 0 up."""
    if not (isinstance(value, int | float) and 0 <= value < below) or (positive and not value):
        least = "above 0" if positive else "at least 0"
        most = f" and below {below}" if below < math.inf else ""
        raise SettingError(f"{name} must be {least}{most}, not {value!r}")


def require_count(name: str, value: Any, *, least: int = 1, most: int | None = None) -> None:
    """Refuse a setting that is not a whole number within its limits."""
    if not isinstance(value, int) or value < least:
        raise SettingError(f"{name} must be a whole number of at least {least}, not {value!r}")
    if most is not None and value > most:
        raise SettingError(f"{name} must be at most {most}, not {value}")


def require_choice(name: str, value: Any, choices: Any) -> None:
    """Refuse a setting that is not one of a `Literal`'s values."""
    if value not in get_args(choices):
        raise SettingError(f"{name} must be one of {', '.join(get_args(choices))}, not {value!r}")


def make_plain(settings: Any) -> None:
    """Turn a frozen dataclass's lists and NumPy numbers into values that hash and save as JSON."""

    def plain(value: Any) -> Any:
        value = value.tolist() if hasattr(value, "tolist") else value
        return tuple(map(plain, value)) if isinstance(value, list | tuple) else value

    for name, value in vars(settings).items():
        object.__setattr__(settings, name, plain(value))
