"""Reports a decoding library's exceptions as the fault of the file."""

from collections.abc import Iterator
from contextlib import contextmanager

from lcnn_jax.errors import DataError


@contextmanager
def reading(name: str, expected: str) -> Iterator[None]:
    """Turns any failure inside into a `DataError` that names the file and what it should be."""
    try:
        yield
    except (DataError, ImportError, MemoryError):
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise DataError(f"{name}: {error.strerror or 'no such file'}") from error
    # On damaged bytes, decoders raise anything from IndexError to SyntaxError.
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise DataError(f"{name}: is damaged, or is not {expected} ({cause})") from error
