"""Checks on the labels, subjects and sides, which need no pixels."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

from lcnn_jax.checking.report import Finding, first_few, side_name
from lcnn_jax.data.dataset import Dataset
from lcnn_jax.data.listing import require_two_classes
from lcnn_jax.errors import DataError

_FEW_CLIPS = 5

_note = partial(Finding, is_problem=False)


def label_findings(dataset: Dataset) -> Iterator[Finding]:
    if dataset:  # Otherwise the listing has said why it is empty.
        yield from _untrainable(dataset)
        yield from _held_out(dataset)
        yield from _small_classes(dataset)
        yield from _subjects(dataset)
        yield from _alike("classes", dataset.classes)


def _untrainable(dataset: Dataset) -> Iterator[Finding]:
    """What `train` or `evaluate` would refuse, whichever fold is held out."""
    for fold in dataset.folds or (None,):
        when = "" if fold is None else f", with fold {fold} held out"
        training = dataset.side("train", fold)
        try:
            require_two_classes(training)
        except DataError as error:
            yield Finding("too_few_classes", f"{error}{when}")
        known = {example.label for example in training}
        unseen = defaultdict(list)
        for example in (*dataset.side("validation", fold), *dataset.side("test", fold)):
            if known and example.label not in known:
                unseen[example.label].append(example.id)
        for label, names in unseen.items():
            yield Finding(
                "unseen_label", f"no training clip is labelled '{label}'{when}: {first_few(names)}"
            )


def _held_out(dataset: Dataset) -> Iterator[Finding]:
    if dataset.folds:
        return
    tested = {example.label for example in dataset.side("test")}
    if not tested:
        yield _note(
            "no_test_side",
            "there is no test side; to score a run, keep other clips apart, or give a manifest "
            "with a split or fold column",
        )
    elif untested := [name for name in dataset.classes if name not in tested]:
        yield _note("untested_class", f"no test clip is labelled {first_few(untested)}")


def _small_classes(dataset: Dataset) -> Iterator[Finding]:
    counts = Counter(example.label for example in dataset.side("train"))
    if small := [name for name in dataset.classes if 0 < counts[name] < _FEW_CLIPS]:
        yield _note(
            "small_class", f"classes with under {_FEW_CLIPS} training clips: {first_few(small)}"
        )


def _subjects(dataset: Dataset) -> Iterator[Finding]:
    """Some standard protocols share people between sides, so that is no more than a note."""
    sides: dict[str, set[str]] = defaultdict(set)
    for example in dataset:
        for subject in example.subjects:
            sides[subject].add(side_name(example))
    for subject, names in sides.items():
        if len(names) > 1:
            yield _note(
                "shared_subject",
                f"subject '{subject}' is in {' and '.join(sorted(names))}, so a score will "
                "overstate how well new people are recognised",
            )
    if sides and (unknown := [example.id for example in dataset if not example.subjects]):
        yield _note("no_subject", f"clips that name no subject: {first_few(unknown)}")
    yield from _alike("subjects", sides)


def _alike(what: str, names: Iterable[str]) -> Iterator[Finding]:
    spellings: dict[str, str] = {}
    for name in names:
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            yield _note("spelling", f"'{other}' and '{name}' count as two {what}")
