"""The timeline of the preset `auto`: one dynamic program over the whole recording."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import numpy as np

from lcnn_jax.errors import SettingError
from lcnn_jax.long_recordings.activities import Activity, Timeline
from lcnn_jax.long_recordings.excerpts import Excerpt, Excerpts
from lcnn_jax.loop_decoding import LoopDecoder, Passage
from lcnn_jax.model.chain.config import ChainConfig
from lcnn_jax.model.chain.head import step_odds
from lcnn_jax.preprocessing.steps import bucket
from lcnn_jax.preprocessing.timing import positions_at
from lcnn_jax.reading.reduce import Recording
from lcnn_jax.runs.trained import Model, Segment
from lcnn_jax.support.threads import map_ahead

# In log-odds: for starting an activity, and for each step of a pause in one.
_START_COST, _PAUSE_COST = 20, 0.2


def steps_a_frame(
    model: Model, recording: Recording, window: Mapping[str, Sequence[float]] | None
) -> np.ndarray:
    """At the pace of training; or so that an activity as long as `window` has its usual steps."""
    config, trained = model.config, model.description.lengths
    assert isinstance(config, ChainConfig)
    step = {"frames": config.frames_per_step, "seconds": config.seconds_per_step}
    if window:
        unit = "seconds" if step["seconds"] and "seconds" in trained else "frames"
        usual = trained[unit][1] / (step[unit] or 1)
        step = dict.fromkeys(step) | {name: each[1] / usual for name, each in window.items()}
    if step["seconds"] and recording.clock is not None:
        return np.diff(recording.clock) / step["seconds"]
    if not step["frames"]:
        raise SettingError(f"{recording.name}: a window in seconds needs its frame rate: give fps")
    return np.full(recording.count, 1 / step["frames"])


def decoded_timeline(model: Model, excerpts: Excerpts, white: int) -> Timeline:
    config, recording = model.config, excerpts.recording
    assert isinstance(config, ChainConfig)
    is_pause = config.chain[1:-1] < 0
    decoder = LoopDecoder(is_pause, np.append(0, np.flatnonzero(is_pause) + 1), _START_COST)
    starts, busy = [], []
    scored = map_ahead(partial(_score, model, config), excerpts.read(white))
    for odds, own_busy, own_starts in scored:
        decoder.feed(odds[..., 1:-1] - _PAUSE_COST * is_pause.astype(np.float32), bucket(len(odds)))
        starts.append(own_starts)
        busy.append(own_busy)
    edges = np.append(np.maximum.accumulate(np.concatenate(starts)), recording.count)
    activities = _activities(decoder.passages(), model, edges, recording.clock)
    by_frame = np.repeat(np.concatenate(busy), np.diff(edges))
    return Timeline(recording.name, tuple(activities), by_frame, recording.clock, is_decoded=True)


def _score(model: Model, config: ChainConfig, excerpt: Excerpt) -> tuple[np.ndarray, ...]:
    """For each step of the core: the states' log-odds, how busy it is, and its first frame."""
    clip, steps, core = excerpt
    prepared = config.input.prepare(clip, steps)
    odds, busy = (
        each[0] for each in jax.device_get(step_odds(model.params, prepared[None], config))
    )
    if config.input.doubts(prepared):  # Nobody is there.
        odds, busy = np.minimum(odds, 0), 0 * busy
    edges = clip.start_frame + positions_at(clip, np.arange(steps + 1) / steps)
    middles = (edges[1:] + edges[:-1]) / 2
    own = np.flatnonzero((middles >= core.start) & (middles < core.stop))
    starts = np.append(core.start, edges[own[1:]].round()).astype(int)
    return odds[own], busy[own], starts[: len(own)]


def _activities(
    passages: list[Passage], model: Model, starts: np.ndarray, clock: np.ndarray | None
) -> Iterator[Activity]:
    def span(start: int, end: int) -> tuple[int, int, Any, Any]:
        first, last = (None, None) if clock is None else clock[[start, end]].round(6).tolist()
        return start, end, first, last

    assert isinstance(model.config, ChainConfig)
    for chain, steps, score in passages:
        edges, names = model.config.parts_of(chain)
        cuts = starts[np.array(steps)[edges]].tolist()
        if cuts[0] < cuts[-1]:
            parts = (
                Segment(*span(*ends), name=name)
                for ends, name in zip(pairwise(cuts), names, strict=True)
            )
            yield Activity(
                model.classes[chain],
                *span(cuts[0], cuts[-1]),
                score=score / (steps[-1] - steps[0]),
                segments=tuple(parts),
            )
