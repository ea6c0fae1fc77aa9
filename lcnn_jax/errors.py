"""Errors that the user can put right. The command prints them without a traceback."""


class LcnnError(Exception):
    """Base of every error whose message is written for the user."""


class SettingError(LcnnError, ValueError):
    """A setting, or a combination of settings, is impossible."""


class DataError(LcnnError, ValueError):
    """A file or dataset cannot be used. The message names it."""


class RunError(LcnnError):
    """A run folder cannot be written, resumed or loaded, or its training failed."""
