"""Errors that the user can put right. The command prints them without a traceback."""

from typing import Any, get_args


class LcnnError(Exception):
    """Base of every error whose message is written for the user."""


class SettingError(LcnnError, ValueError):
    """A setting, or a combination of settings, is impossible."""


class DataError(LcnnError, ValueError):
    """A file or dataset cannot be used. The message names it."""


class RunError(LcnnError):
    """A run folder cannot be written, resumed or loaded, or its training failed."""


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
