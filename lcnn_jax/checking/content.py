"""Checks on what the clips hold: their streams, and pixels that are blank or repeated."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from lcnn_jax.checking.reading import ClipFacts
from lcnn_jax.checking.report import Finding, first_few, side_name
from lcnn_jax.data.clip import StreamName
from lcnn_jax.data.dataset import Example


def usual_streams(clips: Sequence[ClipFacts]) -> tuple[StreamName, ...]:
    """The streams that most training clips have."""
    training = [clip for clip in clips if _may_train(clip)] or clips
    return Counter(clip.streams for clip in training).most_common(1)[0][0]


def content_findings(
    clips: Sequence[ClipFacts], used: tuple[StreamName, ...], chosen: bool
) -> Iterator[Finding]:
    """Problems and notes for a model that sees the streams `used`, `chosen` by the user or not."""
    yield from _odd_streams(clips, used, chosen)
    yield from _lifeless(clips, used)
    yield from _repeats(clips)


def _may_train(clip: ClipFacts) -> bool:
    return clip.example.split in (None, "train")


def _odd_streams(
    clips: Sequence[ClipFacts], used: tuple[StreamName, ...], chosen: bool
) -> Iterator[Finding]:
    wanted = "the chosen channels need" if chosen else "most training clips have"
    for clip in clips:
        has_enough = set(used) <= set(clip.streams)
        if not has_enough or (clip.streams != used and not chosen):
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
    holders: dict[tuple[StreamName, str], list[Example]] = defaultdict(list)
    for clip in clips:
        for stream, content in clip.hashes.items():
            if stream not in clip.blank:
                holders[stream, content].append(clip.example)
    groups: dict[tuple[Example, ...], list[StreamName]] = defaultdict(list)
    for (stream, _), examples in holders.items():
        if len(examples) > 1:
            groups[tuple(examples)].append(stream)

    for group, streams in groups.items():
        same = f"the same {_describe(streams)} pixels"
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


def _each_with(values: dict[str, str]) -> str:
    return ", ".join(f"{name} ({value})" for name, value in values.items())
