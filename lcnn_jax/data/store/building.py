"""From what the user asks for to a build. TFDS and Beam are imported only when needed."""

from collections.abc import Sequence
from pathlib import Path

from lcnn_jax.data.dataset import Dataset
from lcnn_jax.data.store.catalogue import builder_class, builder_names, make_builder
from lcnn_jax.errors import DataError


def build_dataset(
    name: str,
    sources: Sequence[str] = (),
    *,
    data_dir: Path | None = None,
    partial: bool = False,
    class_map: Path | None = None,
    beam: bool = False,
    beam_options: Sequence[str] = (),
) -> Dataset:
    """Builds a named dataset, unless it has been built from the same files and settings.

    Args:
        name: `NAME[/CONFIG]`.
        sources: each `[NAME=]DIR`. With none, the existing build is returned.
        data_dir: where builds are kept; by default `TFDS_DATA_DIR` or `~/tensorflow_datasets`.
        partial: builds a dataset that joins several sources from only some, as `NAME_partial`.
        class_map: replaces the class map of a dataset that has one.
        beam: reads the clips on Apache Beam, by default in this process. The build is the same.
        beam_options: Beam's pipeline options, each `NAME=VALUE`. Giving any implies `beam`.
    """
    base, slash, config = name.partition("/")
    builder = builder_class(base)
    if partial and not base.endswith("_partial"):
        if f"{base}_partial" not in builder_names():
            raise DataError(f"{base} does not join several sources, so it cannot be partial")
        name = f"{base}_partial{slash}{config}"
    if class_map and not builder.TAKES_CLASS_MAP:
        raise DataError(f"{base} takes no class map")
    if sources and not builder.NEEDS_SOURCE:
        raise DataError(f"{base} takes no source")
    named = _name_sources(sources, base, builder.SOURCE_NAMES)
    on_beam = [beam_options] if isinstance(beam_options, str) else beam_options
    options = {"class_map": class_map, "beam_options": on_beam if beam or on_beam else None}
    return make_builder(name, data_dir, sources=named, **options).build()


def _name_sources(sources: Sequence[str], dataset: str, names: Sequence[str]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for source in sources:
        name, equals, folder = source.partition("=")
        if not equals or Path(source).exists() or not name.isidentifier():
            name, folder = "", source
        elif name == dataset:
            name = ""
        elif name not in names:
            choices = f"its sources are {', '.join(names)}" if names else "give just the folder"
            raise DataError(f"{dataset} has no source called {name!r}: {choices}")
        if not folder:
            raise DataError(f"The source {source!r} names no folder")
        if name in named:
            advice = "name each, as NAME=DIR" if names and not name else "put them in one folder"
            raise DataError(f"{dataset} got two sources, {named[name]} and {folder}: {advice}")
        named[name] = Path(folder).expanduser()
    return named
