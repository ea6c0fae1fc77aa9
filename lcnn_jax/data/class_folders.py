"""A folder with one subfolder per class, in which each file or folder is one clip."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from lcnn_jax.data.clip import Clip, StreamName
from lcnn_jax.data.dataset import SPLITS, Example
from lcnn_jax.data.listing import SPLIT_SPELLINGS, Files, Listing, clean_name, make_listing
from lcnn_jax.data.read import check_source_exists, open_stream, read_clip
from lcnn_jax.data.readers.arrays import npz_arrays
from lcnn_jax.data.readers.folders import frame_series, visible_entries
from lcnn_jax.data.readers.images import IMAGE_SUFFIXES
from lcnn_jax.data.readers.matlab import matlab_variables
from lcnn_jax.data.readers.names import named_stream, natural_order
from lcnn_jax.data.readers.video import VIDEO_SUFFIXES
from lcnn_jax.data.reduce import reduce_streams
from lcnn_jax.errors import DataError

_CLIP_SUFFIXES = VIDEO_SUFFIXES | {".npy", ".npz", ".mat"}
_NOTE_SUFFIXES = {".txt", ".md", ".csv", ".tsv", ".json", ".xml", ".yaml", ".yml", ".log", ".srt"}
_PAIR_LAYOUT = "a colour and depth pair goes in its own folder, as CLASS/CLIP/rgb and CLIP/depth"


def list_class_folders(root: Path) -> Listing:
    """Lists the clips under `root`, in natural order, and their problems.

    A clip is a file, a folder of frames, or a folder that holds `rgb` and `depth`, each a file or
    a folder of frames.

    Raises:
        DataError: if its subfolders are not classes at all.
    """
    root = Path(root)
    folders = [entry for entry in _ordered_entries(root) if entry.is_dir()]
    if not folders:
        raise DataError(f"{root}: has no subfolders; it should have one for each class")
    if all(folder.name.lower() in (*SPLITS, *SPLIT_SPELLINGS) for folder in folders):
        raise DataError(
            f"{root}: its subfolders are splits, not classes; give one of them, such as "
            f"{folders[-1]}, or list the clips in a manifest with a split column"
        )
    problems = [
        f"{entry}: is in no class folder"
        for entry in _ordered_entries(root)
        if entry.is_file() and entry.suffix.lower() in _CLIP_SUFFIXES
    ]
    listed: list[tuple[Example, Files]] = []
    for folder in folders:
        clips, faults = _clips_of_class(folder)
        problems += faults
        for clip in clips:
            try:
                listed.append(_listed_clip(clip))
            except DataError as error:
                problems.append(str(error))
    return make_listing(str(root), listed, problems)


def _ordered_entries(folder: Path) -> list[Path]:
    return sorted(visible_entries(folder), key=lambda entry: natural_order(entry.name))


def _clips_of_class(folder: Path) -> tuple[list[Path], list[str]]:
    """The entries that should be clips, and what is wrong with the folder."""
    try:
        entries = _ordered_entries(folder)
    except DataError as error:
        return [], [str(error)]
    not_clips = _NOTE_SUFFIXES | IMAGE_SUFFIXES
    clips = [entry for entry in entries if entry.is_dir() or entry.suffix.lower() not in not_clips]
    faults = list(_unpaired(clips))
    if images := [entry for entry in entries if entry.suffix.lower() in IMAGE_SUFFIXES]:
        faults.append(
            f"{folder}: holds images such as {images[0].name}; "
            "each clip's frames go in a folder of their own, inside the class folder"
        )
    elif not clips:
        faults.append(f"{folder}: has no clips")
    return clips, faults


def _unpaired(clips: list[Path]) -> Iterator[str]:
    """Finds the likes of `1_rgb.avi` beside `1_depth.mat`, which would count as two clips."""
    recordings: dict[str, Path] = {}
    for clip in clips:
        stem = clip.name if clip.is_dir() else clip.stem
        recording = re.sub(r"[-_. ]*(depth|rgb|colou?r)[-_. ]*", "", stem.lower())
        if (other := recordings.setdefault(recording, clip)) != clip:
            yield f"{other} and {clip.name} look like one recording; {_PAIR_LAYOUT}"


def _listed_clip(clip: Path) -> tuple[Example, Files]:
    files = _named_sources(clip)
    read = (
        partial(read_clip, files.get("rgb"), files.get("depth"))
        if files
        else partial(_read_lone, clip.absolute())
    )
    return Example(f"{clip.parent.name}/{clip.name}", clean_name(clip.parent.name), read), files


def _named_sources(clip: Path) -> Files:
    """The parts of a clip's folder that are named as colour or depth; none for a lone source."""
    check_source_exists(clip)
    if not clip.is_dir():
        if clip.suffix.lower() not in _CLIP_SUFFIXES:
            raise DataError(f"{clip}: is not a video, .npy, .npz or .mat file")
        return {}

    parts = dict.fromkeys(frame_series(clip), clip)
    for entry in _ordered_entries(clip):
        if entry.is_dir() or entry.suffix.lower() in _CLIP_SUFFIXES:
            parts[entry.name] = entry
    if not parts:
        raise DataError(f"{clip}: has no frames (PNG, JPEG or TIFF files)")
    named = {kind: source for name, source in parts.items() if (kind := named_stream(name))}
    if not named and list(parts.values()) == [clip]:
        return {}
    unnamed = sum(named_stream(name) is None for name in parts)
    if len(named) + unnamed < len(parts) or (unnamed and len(named) < 2):
        raise DataError(
            f"{clip}: cannot tell colour from depth among {', '.join(sorted(parts)[:5])}; "
            + _PAIR_LAYOUT
        )
    for source in named.values():
        check_source_exists(source)
    return {kind: source.absolute() for kind, source in named.items()}


def _read_lone(path: Path) -> Clip:
    """Reads a source that was not labelled as colour or depth."""
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix in (".npz", ".mat"):
        names = npz_arrays(path) if suffix == ".npz" else matlab_variables(path)
        if kinds := {kind for name in names if (kind := named_stream(name))}:
            return read_clip(path if "rgb" in kinds else None, path if "depth" in kinds else None)
    stem = path.name.lower().removesuffix(suffix)
    if stem.endswith(("rgb", "color", "colour")):
        return read_clip(rgb=path)
    if stem.endswith("depth") or suffix == ".mat":
        return read_clip(depth=path)
    stream = open_stream(path, "rgb")
    (sample,) = stream.read([stream.count // 2])
    is_depth = _kind_of(np.atleast_3d(sample)) == "depth"
    return reduce_streams(None, stream) if is_depth else reduce_streams(stream, None)


def _kind_of(frame: np.ndarray) -> StreamName:
    """Depth is grey, with more than 8 bits."""
    is_grey = frame.shape[2] < 3 or all(
        np.array_equal(frame[..., 0], frame[..., other], equal_nan=True) for other in (1, 2)
    )
    return "depth" if is_grey and frame.dtype.itemsize > 1 else "rgb"
