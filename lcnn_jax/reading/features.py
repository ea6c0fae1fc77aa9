"""Opens a file or an array of the user's own numbers for each frame."""

import os
from pathlib import Path

import numpy as np

from lcnn_jax.errors import DataError
from lcnn_jax.reading.feature_values import Features, as_features
from lcnn_jax.reading.formats import feature_arrays
from lcnn_jax.reading.formats.failures import reading
from lcnn_jax.reading.formats.feature_tables import table_features
from lcnn_jax.reading.formats.hdf5 import HDF5_SUFFIXES

_READERS = {
    ".npy": feature_arrays.npy_features,
    ".npz": feature_arrays.npz_features,
    ".mat": feature_arrays.matlab_features,
    ".slp": feature_arrays.slp_features,
    **dict.fromkeys(HDF5_SUFFIXES, feature_arrays.hdf5_features),
    **dict.fromkeys((".csv", ".tsv", ".txt"), table_features),
}


def read_features(source: str | os.PathLike[str] | np.ndarray) -> tuple[Features, str]:
    """The values as `as_features` gives them, and what messages call them."""
    if not isinstance(source, str | os.PathLike):
        with reading(name := "the features array", "a table"):
            return Features(as_features(np.asarray(source), name)), name
    path = Path(source)
    if not (read := _READERS.get(path.suffix.lower())):
        raise DataError(f"{path}: features are read from {', '.join(sorted(_READERS))} files")
    values, names = read(path)
    return Features(as_features(values, str(path)), names), str(path)
