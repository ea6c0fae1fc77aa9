"""Reads a dataset once, and puts every check to it."""

from os import PathLike
from pathlib import Path
from typing import Any

from lcnn_jax.checking.content import content_findings
from lcnn_jax.checking.labels import label_findings
from lcnn_jax.checking.reading import ClipFacts, file_faults, read_example
from lcnn_jax.checking.report import Finding, Report
from lcnn_jax.checking.sheet import Samples, sheet_path
from lcnn_jax.data.dataset import Dataset
from lcnn_jax.data.listing import Listing
from lcnn_jax.data.sampling import sample_clips
from lcnn_jax.data.sources import list_dataset
from lcnn_jax.errors import DataError, require_path
from lcnn_jax.preprocessing.inputs import ModelInput
from lcnn_jax.settings import Preset
from lcnn_jax.support.progress import progress
from lcnn_jax.support.threads import map_ahead
from lcnn_jax.training.named_parts import named_parts
from lcnn_jax.training.presets import default_preset, resolve_preset


def check(
    data: Dataset | str | PathLike[str],
    *,
    preset: Preset | None = None,
    sheet: str | PathLike[str] | None = None,
    force: bool = False,
    data_dir: Path | None = None,
    pretrained: str | PathLike[str] | None = None,
    **changes: Any,
) -> Report:
    """Read and prepare every clip, and report every problem instead of raising it.

    Args:
        data: a built dataset's name, a folder of class folders, a manifest, or a `Dataset`.
        preset: the model that the clips are prepared for; by default as `train` chooses.
        sheet: where to draw what the network will see: a PNG file, or a folder in which to choose
            a name. None draws nothing.
        force: replace the file `sheet` if it exists.
        data_dir: where built datasets are kept.
        pretrained: a folder with the weights for `video`; by default the hub's.
        **changes: settings as for `train`, such as `channels` or `crop`.

    Raises:
        SettingError: if a setting, or the place of the sheet, is impossible.
    """
    listing = _listing(data, data_dir)
    dataset = listing.dataset
    training = dataset.side("train")
    sample = sample_clips(training) or sample_clips(dataset)
    # Preparing does not depend on the number of classes, which may yet be too small.
    preset = preset or default_preset(changes)
    config, _ = resolve_preset(preset, 2, sample, changes, training.as_clips(), pretrained)
    model_input = config.input
    path = None if sheet is None else sheet_path(require_path("sheet", sheet), dataset, force=force)

    has_pictures = model_input.streams != ("features",)
    samples = Samples(dataset.classes, model_input) if path and has_pictures else None
    clips, faults = _read_all(listing, model_input, samples)
    findings = [Finding("listing", problem) for problem in listing.problems]
    findings += [Finding("unreadable", fault) for fault in faults]
    findings += [
        Finding("listing", problem) for problem in _of_the_parts(dataset) if problem not in faults
    ]
    findings += label_findings(dataset)
    findings += content_findings(
        clips, model_input.streams, "channels" in changes or preset == "auto"
    )
    drawn = None
    if path and samples:
        try:
            drawn = samples.draw(path, f"What {preset} sees of {dataset.name}")
        except OSError as error:
            findings.append(Finding("sheet", f"{path} was not written: {error}", is_problem=False))
    return Report(
        dataset=dataset,
        source_frames=tuple(clip.source_frames for clip in clips),
        channels=(config.channels or model_input.streams) if clips else (),
        problems=tuple(finding for finding in findings if finding.is_problem),
        notes=tuple(finding for finding in findings if not finding.is_problem),
        sheet=drawn,
    )


def _listing(data: Dataset | str | PathLike[str], data_dir: Path | None) -> Listing:
    if isinstance(data, Dataset):
        return Listing(data, () if data else [f"{data.name}: lists no clips"])
    try:
        return list_dataset(data, data_dir=data_dir)
    except DataError as error:
        return Listing(Dataset(str(data), (), ()), [str(error)])


def _of_the_parts(dataset: Dataset) -> list[str]:
    try:
        named_parts(dataset)
    except DataError as error:
        return [str(error)]
    return []


def _read_all(
    listing: Listing, model_input: ModelInput, samples: Samples | None
) -> tuple[list[ClipFacts], list[str]]:
    """Keeps a few facts about each clip, and the pixels of the samples alone."""
    dataset = listing.dataset
    clips: list[ClipFacts] = []
    faults: list[str] = []
    readings = map_ahead(
        lambda example: read_example(example, listing.files.get(example.id, {}), model_input),
        dataset,
    )
    for reading in progress(readings, "Checking", len(dataset), "clip"):
        faults += reading.faults
        if reading.facts:
            clips.append(reading.facts)
            if samples and reading.prepared:
                samples.offer(reading.facts, *reading.prepared)
    refused = listing.refused_files
    for found in progress(map_ahead(file_faults, refused), "Checking", len(refused), "row"):
        faults += found
    return clips, list(dict.fromkeys(faults))
