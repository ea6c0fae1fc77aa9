"""From what the user types to a `Dataset`. TFDS is imported only for a built dataset."""

from os import PathLike, fspath
from pathlib import Path

from lcnn_jax.data.class_folders import list_class_folders
from lcnn_jax.data.coded_events import elan_files
from lcnn_jax.data.dataset import Dataset
from lcnn_jax.data.listing import Listing
from lcnn_jax.data.manifest import list_manifest
from lcnn_jax.data.store.catalogue import builder_names, make_builder, name_hint
from lcnn_jax.errors import DataError, require_path


def open_dataset(
    data: str | PathLike[str], *, data_dir: Path | None = None, labelled: bool = True
) -> Dataset:
    """Opens a built dataset by name, a folder with a subfolder per class, or a manifest.

    Args:
        data: text that names both a built dataset and a folder is refused: write `./NAME` for the
            folder and `tfds:NAME` for the build. A `Path` that exists is always the path.
        data_dir: where builds are kept; by default `TFDS_DATA_DIR` or `~/tensorflow_datasets`.
        labelled: whether every clip must have a label.
    """
    return list_dataset(data, data_dir=data_dir, labelled=labelled).complete()


def list_dataset(
    data: str | PathLike[str], *, data_dir: Path | None = None, labelled: bool = True
) -> Listing:
    """As `open_dataset`, but keeps the clips that are listed rightly beside the problems."""
    path = require_path("data", data)
    name = fspath(data).removeprefix("tfds:")
    if name != fspath(data) or (_is_dataset_name(name) and not path.exists()):
        return Listing(make_builder(name, data_dir).open())
    if isinstance(data, str) and _is_dataset_name(name) and _is_built(name, data_dir):
        raise DataError(
            f"{name} is both a built dataset and a path here: "
            f"write tfds:{name} for the dataset or ./{name} for the path"
        )
    if path.is_dir() and not _holds_annotations(path):
        return list_class_folders(path)
    if path.is_file() or path.is_dir():
        return list_manifest(path, labelled=labelled)
    raise DataError(f"{data} is not a file, a folder or a dataset's name. {name_hint(str(data))}")


def as_dataset(data: Dataset | str | PathLike[str]) -> Dataset:
    if isinstance(data, Dataset):
        return data
    return open_dataset(data)


def _holds_annotations(folder: Path) -> bool:
    """ELAN's files may have one subfolder of videos beside them. More are classes."""
    return bool(elan_files(folder)) and sum(each.is_dir() for each in folder.iterdir()) < 2


def _is_dataset_name(text: str) -> bool:
    return text.partition("/")[0] in builder_names() and not text.endswith("/")


def _is_built(name: str, data_dir: Path | None) -> bool:
    try:
        return Path(make_builder(name, data_dir).data_dir).exists()
    except DataError:  # No such config, or no TFDS: it can only be a path.
        return False
