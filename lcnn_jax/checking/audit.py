"""Reads a dataset once, and puts every check to it."""

from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from lcnn_jax.checking.content import content_findings, usual_streams
from lcnn_jax.checking.labels import label_findings
from lcnn_jax.checking.reading import ClipFacts, ConfigFor, file_faults, read_example
from lcnn_jax.checking.report import Finding, Report
from lcnn_jax.checking.sheet import Samples, sheet_path
from lcnn_jax.choices import DEFAULT_PRESET, Preset
from lcnn_jax.data.clip import STREAM_NAMES, StreamName
from lcnn_jax.data.dataset import Dataset
from lcnn_jax.data.listing import Listing
from lcnn_jax.data.prefetch import map_ahead
from lcnn_jax.data.prepare import streams_needed
from lcnn_jax.data.sources import list_dataset
from lcnn_jax.errors import DataError, require_path
from lcnn_jax.model.config import ModelConfig
from lcnn_jax.reporting.progress import progress
from lcnn_jax.training.presets import resolve_preset


def check(
    data: Dataset | str | PathLike[str],
    *,
    preset: Preset = DEFAULT_PRESET,
    sheet: str | PathLike[str] | None = None,
    force: bool = False,
    data_dir: Path | None = None,
    **changes: Any,
) -> Report:
    """Read and prepare every clip, and report every problem instead of raising it.

    Args:
        data: a built dataset's name, a folder of class folders, a manifest, or a `Dataset`.
        preset: the model that the clips are prepared for.
        sheet: where to draw what the network will see: a PNG file, or a folder in which to choose
            a name. None draws nothing.
        force: replace the file `sheet` if it exists.
        data_dir: where built datasets are kept.
        **changes: settings as for `train`, such as `channels` or `crop`.

    Raises:
        SettingError: if a setting, or the place of the sheet, is impossible.
    """

    @cache
    def config_for(streams: tuple[StreamName, ...]) -> ModelConfig:
        # Preparing does not depend on the number of classes, which may yet be too small.
        return resolve_preset(preset, 2, streams, changes)[0]

    config_for(STREAM_NAMES)  # refuses bad settings before the long wait
    listing = _listing(data, data_dir)
    dataset = listing.dataset
    path = None if sheet is None else sheet_path(require_path("sheet", sheet), dataset, force=force)

    samples = Samples(dataset.classes if path else ())
    clips, faults = _read_all(listing, config_for, samples)
    findings = [Finding("listing", problem) for problem in listing.problems]
    findings += [Finding("unreadable", fault) for fault in faults]
    findings += label_findings(dataset)
    config, drawn = None, None
    if clips:
        config = config_for(usual_streams(clips))
        findings += content_findings(clips, streams_needed(config), "channels" in changes)
    if path and config:
        try:
            drawn = samples.draw(path, f"What {preset} sees of {dataset.name}", config)
        except OSError as error:
            findings.append(Finding("sheet", f"{path} was not written: {error}", is_problem=False))
    return Report(
        dataset=dataset,
        source_frames=tuple(clip.source_frames for clip in clips),
        channels=config.channels if config else (),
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


def _read_all(
    listing: Listing, config_for: ConfigFor, samples: Samples
) -> tuple[list[ClipFacts], list[str]]:
    """Keeps a few facts about each clip, and the pixels of the samples alone."""
    dataset = listing.dataset
    clips: list[ClipFacts] = []
    faults: list[str] = []
    readings = map_ahead(
        lambda example: read_example(example, listing.files.get(example.id, {}), config_for),
        dataset,
    )
    for reading in progress(readings, "Checking", len(dataset), "clip"):
        faults += reading.faults
        if reading.facts:
            clips.append(reading.facts)
            if reading.video is not None:
                samples.offer(reading.facts, reading.video, config_for(reading.facts.streams))
    refused = listing.refused_files
    for found in progress(map_ahead(file_faults, refused), "Checking", len(refused), "row"):
        faults += found
    return clips, list(dict.fromkeys(faults))
