"""The TFDS builder that every dataset extends."""

import abc
import hashlib
import json
import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

import tensorflow_datasets as tfds

from data_builders.base import staging
from data_builders.base.encoding import Encoder, encode_on_threads
from data_builders.base.record_writing import write_records
from lcnn_jax.data.dataset import Dataset
from lcnn_jax.data.store.example_format import TFDS_VERSION, example_features
from lcnn_jax.data.store.index import Index, other_format, tfds_split
from lcnn_jax.data.store.records import open_build
from lcnn_jax.errors import DataError, SettingError
from lcnn_jax.reading.versions import PREPROCESSING_VERSION

_log = logging.getLogger(__name__)
_FILE_FORMAT = "array_record"  # The one format that needs no TensorFlow and slices correctly.


def configs(descriptions: Mapping[str, str]) -> list[tfds.core.BuilderConfig]:
    """`BUILDER_CONFIGS` from each config's name and description. The first is the default."""
    return [tfds.core.BuilderConfig(name, description=text) for name, text in descriptions.items()]


class ClipBuilder(tfds.core.dataset_builder.FileReaderBuilder):
    """Stores the clips that a subclass lists. Its docstring's first line is its description.

    Attributes:
        CITATION: BibTeX for the dataset.
        MANUAL_DOWNLOAD_INSTRUCTIONS: what to obtain.
        SOURCE_NAMES: the names that `--source NAME=DIR` accepts, if it joins several sources.
        NEEDS_SOURCE: false for a builder that makes its own clips.
        TAKES_CLASS_MAP: whether it renames classes by the file in `class_map`.
    """

    VERSION = tfds.core.Version(TFDS_VERSION)
    CITATION: ClassVar[str] = ""
    SOURCE_NAMES: ClassVar[tuple[str, ...]] = ()
    NEEDS_SOURCE: ClassVar[bool] = True
    TAKES_CLASS_MAP: ClassVar[bool] = False

    def __init__(
        self,
        *,
        sources: Mapping[str, Path] | None = None,
        class_map: Path | None = None,
        beam_options: Sequence[str] | None = None,
        data_dir: str | Path | None = None,
        file_format: Any = None,
        **tfds_options: Any,
    ) -> None:
        """Takes `sources` by name; an unnamed one has the key "". None uses no Beam."""
        self.sources = dict(sources or {})
        self.class_map = class_map
        self.encoder: Encoder = (
            encode_on_threads if beam_options is None else _beam_encoder(beam_options)
        )
        if file_format not in (None, _FILE_FORMAT, tfds.core.FileFormat(_FILE_FORMAT)):
            raise DataError(f"{self.name} is stored only as {_FILE_FORMAT}, not {file_format}")
        # Left to itself, TFDS reads TFDS_DATA_DIR only once, on import.
        data_dir = Path(data_dir or tfds.core.constants.get_default_data_dir()).expanduser()
        try:
            super().__init__(data_dir=data_dir, file_format=_FILE_FORMAT, **tfds_options)
        except Exception as error:
            # TFDS reads an existing build's description here, and reports damage in many ways.
            if not (hasattr(self, "_data_dir") and self.data_path.exists()):
                raise
            raise DataError(
                f"{self.data_dir} is damaged ({error}): delete it and build it again"
            ) from error

    @abc.abstractmethod
    def stamps(self) -> Iterable[str]:
        """Texts of which one changes whenever a source file or a setting does."""

    @abc.abstractmethod
    def listing(self, scratch: Path) -> Dataset:
        """The clips, unread. `scratch` is a place for unpacked files until the build ends."""

    def known_clips(self) -> int | None:
        """How many clips a complete copy has, if that is known."""
        return None

    @property
    def full_name(self) -> str:
        return "/".join(filter(None, [self.name, self.builder_config_name]))

    def missing_source(self, problem: str) -> DataError:
        return DataError(
            f"{problem}. {self.MANUAL_DOWNLOAD_INSTRUCTIONS} "
            f"Then run: lcnn build {self.full_name} --source DIR"
        )

    def open(self) -> Dataset:
        """The existing build, without a look at any source."""
        folder = Path(self.data_dir)
        staging.recover(folder)
        if folder.exists():
            return open_build(folder)
        if others := [int(path.name.split(".")[0]) for path in folder.parent.glob("[0-9]*.0.0")]:
            raise other_format(max(others), folder.parent)
        problem = f"{self.full_name} has not been built in {self.data_dir_root}"
        if self.NEEDS_SOURCE:
            raise self.missing_source(problem)
        raise DataError(f"{problem}. Run: lcnn build {self.full_name}")

    def build(self, *, force: bool = False) -> Dataset:
        """Builds from the sources, unless that has been done. Without any, opens the last build."""
        if self.NEEDS_SOURCE and not self.sources:
            usual_place = Path(self.data_dir_root, "downloads", "manual", self.name)
            if usual_place.exists():
                self.sources = {"": usual_place}
            elif force or self.class_map:
                raise self.missing_source(f"Building {self.full_name} anew needs its source")
        if self.sources or not self.NEEDS_SOURCE:
            try:
                # Absolute, since workers may run in another folder.
                self._build_if_stale(Path(self.data_dir).absolute(), force)
            except OSError as error:
                raise DataError(f"{self.full_name} cannot be built: {error}") from error
        dataset = self.open()
        self.report_count(len(dataset))
        return dataset

    def report_count(self, clips: int) -> None:
        if (known := self.known_clips()) not in (None, clips):
            _log.warning(
                "%s has %d clips, but a complete copy has %d", self.full_name, clips, known
            )

    def download_and_prepare(
        self, *, download_config: tfds.download.DownloadConfig | None = None, **_: Any
    ) -> None:
        """`build`, as TFDS calls it. The manual folder is the source; nothing is downloaded."""
        config = download_config or tfds.download.DownloadConfig()
        if config.max_examples_per_split is not None:
            raise DataError(f"{self.full_name} is built whole: leave out max_examples_per_split")
        if config.manual_dir and self.NEEDS_SOURCE:
            self.sources = {"": Path(config.manual_dir)}
        self.build(force=config.download_mode.overwrite_dataset)

    def _download_and_prepare(self, dl_manager: Any, download_config: Any = None) -> None:
        self.download_and_prepare(download_config=download_config)

    @cached_property
    def info(self) -> tfds.core.DatasetInfo:
        # TFDS's own cache cannot be cleared, and a rebuild may change the classes.
        return self._info()

    def _info(self, classes: tuple[str, ...] | None = None) -> tfds.core.DatasetInfo:
        info = tfds.core.DatasetInfo(
            builder=self,
            description=(type(self).__doc__ or "").partition("\n")[0],
            features=example_features(classes),
            citation=self.CITATION,
            disable_shuffling=True,
        )
        info.set_file_format(_FILE_FORMAT)
        return info

    def _build_if_stale(self, folder: Path, force: bool) -> None:
        for source in self.sources.values():
            if not source.exists():
                raise self.missing_source(f"{source} does not exist")
        digest = hashlib.sha256(repr((version("lcnn-jax"), PREPROCESSING_VERSION)).encode())
        for stamp in self.stamps():
            digest.update(ascii(stamp).encode())
        fingerprint = digest.hexdigest()
        if not force and _is_current(folder, fingerprint):
            return
        with staging.locked(folder) as work:
            # Another process may have built it while this one waited.
            if force or not _is_current(folder, fingerprint):
                dataset = replace(self.listing(work / "unpacked"), name=self.full_name)
                self._write(dataset, fingerprint, work / "new", work / "encoded")
                self._record_default_config()
                staging.publish(work / "new", folder)
        self.info = self._info()
        self.info.read_from_directory(folder)

    def _write(self, dataset: Dataset, fingerprint: str, folder: Path, scratch: Path) -> None:
        if repeated := [id for id, count in Counter(e.id for e in dataset).items() if count > 1]:
            raise DataError(f"{dataset.name}: more than one clip is called {', '.join(repeated)}")
        folder.mkdir()
        counts = Counter(tfds_split(example.split, example.fold) for example in dataset)
        templates = {
            split: self._get_filename_template(split).replace(data_dir=folder)
            for split in sorted(counts)
        }
        paths = {
            split: Path(template.sharded_filepath(shard_index=0, num_shards=1))
            for split, template in templates.items()
        }
        with closing(self.encoder(dataset, scratch)) as outcomes:
            write_records(dataset, outcomes, paths)
        splits = [
            tfds.core.SplitInfo(split, [counts[split]], path.stat().st_size, templates[split])
            for split, path in paths.items()
        ]
        info = self._info(dataset.classes)
        info.set_splits(tfds.core.SplitDict(splits))
        info.write_to_directory(folder)
        files = {split: path.name for split, path in paths.items()}
        Index.of(dataset, fingerprint, files).save(folder)

    def _record_default_config(self) -> None:
        """Lets TFDS open the dataset by its bare name without importing this builder."""
        if default := self.get_default_builder_config():
            path = Path(self.data_dir_root, self.name, ".config", "metadata.json")
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps({"default_config_name": default.name}), encoding="utf-8")


def _beam_encoder(options: Sequence[str]) -> Encoder:
    if find_spec("apache_beam") is None:
        raise SettingError(
            "Building on Beam needs the beam extra. In a checkout, run: pip install '.[beam]'"
        )
    from data_builders.base.beam_encoder import BeamEncoder

    return BeamEncoder(options)


def _is_current(folder: Path, fingerprint: str) -> bool:
    try:
        open_build(folder)
        return Index.load(folder).fingerprint == fingerprint
    except DataError:
        return False
