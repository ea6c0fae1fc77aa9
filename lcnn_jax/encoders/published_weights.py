"""Finds weights that PyTorch saved, and renames them for Flax."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import traverse_util
from safetensors import SafetensorError, safe_open

from lcnn_jax.encoders.subnetwork import Params
from lcnn_jax.errors import DataError, require_path

_FILE = "model.safetensors"
_TORCH_NAMES = {"kernel": "weight", "scale": "weight", "mean": "running_mean", "var": "running_var"}


class Published(NamedTuple):
    """A model on the Hugging Face hub. `otherwise` is what to do without it."""

    kind: str
    hub_name: str
    revision: str
    otherwise: str = ""

    def file(self, folder: str | PathLike[str] | None) -> Path:
        if folder is not None:
            path = require_path("pretrained", folder)
            return path / _FILE if path.is_dir() else path
        from huggingface_hub import hf_hub_download

        try:
            return Path(hf_hub_download(self.hub_name, _FILE, revision=self.revision))
        except Exception as error:  # A proxy's come from whichever HTTP library the hub uses.
            raise DataError(
                f"{self.hub_name} cannot be fetched from huggingface.co ({error}). Put its {_FILE} "
                f"in a folder, and give that as --pretrained. {self.otherwise}".strip()
            ) from error

    def read(
        self,
        path: Path,
        shapes_for: Callable[[list[str]], Params],
        as_kernel: Callable[[np.ndarray], np.ndarray],
    ) -> Params:
        """The variables that `shapes_for` describes, given the names in the file."""

        def convert(names: tuple[Any, ...], expected: jax.ShapeDtypeStruct) -> np.ndarray:
            name = ".".join(_TORCH_NAMES.get(each, each) for each in names[1:])
            tensor = np.asarray(file.get_tensor(name) if name in present else (), np.float32)
            tensor = as_kernel(tensor) if names[-1] == "kernel" and tensor.size else tensor
            if tensor.shape != expected.shape:
                raise DataError(
                    f"{path}: is not {self.kind}; {names[1]} is missing or has another shape"
                )
            return np.ascontiguousarray(tensor)

        try:
            with safe_open(path, "numpy") as file:
                present = file.keys()
                return dict(traverse_util.path_aware_map(convert, shapes_for(present)))
        except (OSError, SafetensorError) as error:
            raise DataError(f"{path}: cannot be read as safetensors ({error})") from error
