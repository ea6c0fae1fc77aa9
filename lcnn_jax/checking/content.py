"""Checks on what the clips hold: their streams, and pixels that are blank or repeated."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from scipy.cluster.hierarchy import DisjointSet

from lcnn_jax.checking.reading import ClipFacts
from lcnn_jax.checking.report import Finding, first_few, side_name
from lcnn_jax.preprocessing.copies import Originals
from lcnn_jax.reading.clip import STREAM_NAMES, StreamName
from lcnn_jax.support.threads import map_ahead


def content_findings(
    clips: Sequence[ClipFacts], used: tuple[StreamName, ...], chosen: bool
) -> Iterator[Finding]:
    """Problems and notes for a model that sees the streams `used`, `chosen` by the user or not."""
    yield from _odd_streams(clips, used, chosen)
    yield from _lifeless(clips, used)
    yield from (Finding("doubtful", text) for clip in clips for text in clip.doubts)
    yield from _repeats(clips)


def _may_train(clip: ClipFacts) -> bool:
    return clip.example.split in (None, "train")


def _odd_streams(
    clips: Sequence[ClipFacts], used: tuple[StreamName, ...], chosen: bool
) -> Iterator[Finding]:
    wanted = "the chosen channels need" if chosen else "most training clips have"
    for clip in clips:
        has_enough = set(used) <= set(clip.streams)
        if not has_enough or (set(clip.streams) - {"features"} != set(used) and not chosen):
            shared = has_enough or (not chosen and set(used) & set(clip.streams))
            yield Finding(
                "streams",
                f"{clip.example.id}: has {_describe(clip.streams)}, but {wanted} {_describe(used)}"
                + ("; --channels can choose what they share" if shared else ""),
                # Training will not guess whether to drop a stream, but scoring just ignores it.
                is_problem=not has_enough or _may_train(clip),
            )


def _describe(streams: Sequence[StreamName]) -> str:
    return " and ".join(streams)


def _lifeless(clips: Sequence[ClipFacts], used: tuple[StreamName, ...]) -> Iterator[Finding]:
    for clip in clips:
        for stream in (stream for stream in clip.still if stream in used):
            name = f"{clip.example.id}: its {stream}"
            if stream in clip.blank:
                yield Finding("blank", f"{name} is blank: every pixel has the same value")
            else:
                yield Finding("still", f"{name} never changes", is_problem=False)


def _repeats(clips: Sequence[ClipFacts]) -> Iterator[Finding]:
    """Streams are compared one at a time, since a wrong path may repeat just one of a pair."""
    groups: dict[tuple[int, ...], list[StreamName]] = defaultdict(list)
    for stream in STREAM_NAMES:
        for indices in _copies(clips, stream):
            groups[indices].append(stream)

    for indices, streams in sorted(groups.items()):
        group = [clips[at].example for at in indices]
        is_exact = all(len({clips[at].hashes[each] for at in indices}) == 1 for each in streams)
        what = _describe(streams) + ("" if "features" in streams else " pixels")
        same = f"{'the same' if is_exact else 'copies of the same'} {what}"
        sides = {example.id: side_name(example) for example in group}
        labels = {example.id: example.label for example in group}
        conflicts = (
            ("leak", "on different sides", sides),
            ("two_labels", "labelled differently", labels),
        )
        found = [
            Finding(kind, f"{same} are {cause}: {_each_with(values)}")
            for kind, cause, values in conflicts
            if len(set(values.values())) > 1
        ]
        repeated = f"{same} are listed {len(group)} times: {first_few(list(sides))}"
        yield from found or [Finding("repeat", repeated, is_problem=False)]


def _copies(clips: Sequence[ClipFacts], stream: StreamName) -> list[tuple[int, ...]]:
    """The indices of each group of clips in which this stream is the same, or an altered copy."""
    own = [
        at for at, clip in enumerate(clips) if stream in clip.streams and stream not in clip.blank
    ]
    fingerprints = [clips[at].fingerprints[stream] for at in own]
    groups = DisjointSet(own)
    first_with: dict[str, int] = {}
    for at, originals in zip(
        own, map_ahead(Originals(fingerprints, stream).of, fingerprints), strict=True
    ):
        groups.merge(at, first_with.setdefault(clips[at].hashes[stream], at))
        for original in originals:
            groups.merge(at, own[original])
    return sorted(tuple(sorted(group)) for group in groups.subsets() if len(group) > 1)


def _each_with(values: dict[str, str]) -> str:
    return ", ".join(f"{name} ({value})" for name, value in values.items())
