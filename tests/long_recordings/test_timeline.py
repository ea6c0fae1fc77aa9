"""Generated recordings with known activities, labelled by a model that cannot be the weak link."""

import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import lcnn_jax
from experiments.synthetic.idle_stretches import KINDS, joined_recording
from lcnn_jax.errors import DataError, SettingError
from lcnn_jax.long_recordings import labelling
from lcnn_jax.reading.stream import Stream
from lcnn_jax.runs.trained import Model, Prediction
from tests.helpers.recordings import write_frames, write_video

LABELS = ["right", "down", "down", "right", "down", "right"]
REST, MOVING = (5, 7), 28
LENGTH = sum(REST) + MOVING
WALL, NEAR = 3000, 2000


class BlockFollower(Model):
    """Scores each direction by the share of its way that the block goes, less its sideways way."""

    def predict(self, clips):
        return [self._follow(clip) for clip in clips]

    def _follow(self, clip):
        self.history.append(clip if self.params == "keeps clips" else None)
        block = clip.rgb[..., 1] < 90 if clip.depth is None else np.abs(clip.depth / NEAR - 1) < 0.1
        places = [np.median(np.argwhere(frame), axis=0) for frame in block if frame.any()]
        steps = np.diff(places, axis=0) if len(places) > 1 else np.zeros((1, 2))
        (down, right), travel = steps.sum(axis=0) / 28, np.abs(steps).sum() / 28
        scores = {"down": 2 * down - travel, "right": 2 * right - travel}
        return Prediction(max(scores, key=scores.get), scores, ())


def model(channels=("depth",), params=None, **lengths):
    description = SimpleNamespace(lengths=lengths or {"frames": [LENGTH - 4, LENGTH, LENGTH + 4]})
    config = lcnn_jax.ModelConfig.lite(2, channels=channels)
    return BlockFollower(params, config, description, [], None)


def slide(label, rest=REST, background=WALL):
    depth = np.full((sum(rest) + MOVING, 48, 56), background, np.uint16)
    for frame, moved in zip(depth, np.pad(np.arange(MOVING), rest, mode="edge"), strict=True):
        top, left = (4 + moved, 18) if label == "down" else (18, 4 + moved)
        frame[top : top + 12, left : left + 12] = NEAR
    return depth


def in_colour(depth):
    return np.where((depth == NEAR)[..., None], np.uint8([200, 40, 40]), np.uint8([150, 160, 170]))


def joined(kind, stream="depth", idle=(40, 90), background=WALL):
    """The frames, and each one's label or ''."""
    examples = []
    for label in LABELS:
        depth = slide(label, background=background)
        clip = lcnn_jax.read_clip(in_colour(depth), depth)
        examples.append(lcnn_jax.Example(label, label, lambda clip=clip: clip))
    stretches = list(joined_recording(examples, stream, kind, idle, np.random.default_rng(0)))
    truth = [each.label or "" for each in stretches for _ in each.frames]
    return np.concatenate([each.frames for each in stretches]), np.array(truth)


def assert_matches(timeline, truth):
    found = np.full(timeline.source_frames, "", truth.dtype)
    for activity in timeline:
        found[activity.start_frame : activity.end_frame] = activity.label
    assert np.mean((found == truth)[truth != ""]) > 0.85
    assert np.sum(found[truth == ""] != "") <= 0.08 * np.sum(truth == "")


def spans(timeline):
    return [(each.label, each.start_frame, each.end_frame) for each in timeline]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "fidget"])
def test_depth_activities_are_found_among_idle_stretches(kind):
    depth, truth = joined(kind, background=0 if kind in ("room", "noisy") else WALL)
    assert_matches(lcnn_jax.timeline(model(), depth=depth), truth)


@pytest.mark.parametrize("kind", ["noisy", "cuts", "none"])
def test_colour_activities_are_found_through_compression_and_flicker(kind, tmp_path):
    rgb, truth = joined(kind, "rgb")
    video = write_video(tmp_path / "day.mp4", rgb, "libx264", codec_options={"crf": "28"})
    assert_matches(lcnn_jax.timeline(model(["colour"]), rgb=video), truth)


@pytest.mark.parametrize("stream", ["depth", "rgb"])
@pytest.mark.parametrize("kind", ["frozen", "noisy", "sway", "blank", "cuts"])
def test_a_recording_that_is_all_idle_never_reaches_the_network(kind, stream):
    clip = slide("down") if stream == "depth" else in_colour(slide("down"))
    frames = KINDS[kind](clip, clip, 300, np.random.default_rng(1))
    follower = model(["depth" if stream == "depth" else "colour"])
    if (kind, stream) == ("blank", "depth"):  # more likely a faulty export than an empty room
        with pytest.raises(DataError, match="the depth array: has no depth"):
            lcnn_jax.timeline(follower, depth=frames)
    else:
        assert spans(lcnn_jax.timeline(follower, **{stream: frames})) == []
    assert follower.history == []


def test_drifting_exposure_is_not_motion():
    still = np.random.default_rng(0).integers(20, 200, (12, 14, 3)).repeat(4, 0).repeat(4, 1)
    drift = np.sin(np.arange(120) / 4).reshape(-1, 1, 1, 1)
    for frames in (still * (1 + 0.25 * drift), still + 20 * drift):
        assert not lcnn_jax.timeline(model(["colour"]), rgb=frames.astype(np.uint8)).motion.any()


@pytest.mark.parametrize(("score", "labels"), [(2, ["down"]), (-0.5, [])])
def test_slight_motion_is_labelled_only_if_the_network_is_sure(score, labels, monkeypatch):
    answer = Prediction("down", {"down": score}, ())
    monkeypatch.setattr(BlockFollower, "_follow", lambda *_: answer)
    near = slide("down")
    far = np.pad(near, ((0, 0), (0, 72), (0, 104)), mode="edge")
    far[..., 24:] = WALL
    assert [each.label for each in lcnn_jax.timeline(model(), depth=far)] == labels
    assert len(lcnn_jax.timeline(model(), depth=near)) == 1


def test_a_file_that_fails_midway_is_named(tmp_path):
    folder = write_frames(tmp_path / "day", joined("frozen")[0][:200])
    (folder / "150.png").write_bytes(b"not a picture")
    with pytest.raises(DataError, match=r"day: 150\.png: is damaged"):
        lcnn_jax.timeline(model(), depth=folder)


def test_noise_is_measured_against_the_recording_itself():
    depth, truth = joined("frozen")
    noisy = depth * np.random.default_rng(0).normal(1, 0.05, depth.shape)
    assert_matches(lcnn_jax.timeline(model(), depth=noisy), truth)


def test_the_unit_of_depth_does_not_change_the_motion():
    depth, _ = joined("frozen")
    millimetres, metres = (
        lcnn_jax.timeline(model(), depth=each).motion for each in (depth, depth / 1000)
    )
    np.testing.assert_array_equal(millimetres, metres)


def test_motion_that_never_stops_is_divided_by_label():
    way = np.arange(MOVING)
    rows = np.concatenate([way * 0, way, way * 0 + MOVING, way + MOVING])
    columns = np.concatenate([way, way * 0 + MOVING, way + MOVING, way * 0 + 2 * MOVING])
    depth = np.full((len(rows), 72, 72), WALL, np.uint16)
    for frame, top, left in zip(depth, rows, columns, strict=True):
        frame[top : top + 12, left : left + 12] = NEAR
    found = lcnn_jax.timeline(model(frames=[24, 28, 32]), depth=depth)
    assert [each.label for each in found] == ["right", "down"] * 2
    assert_matches(found, np.repeat(["right", "down"] * 2, MOVING))


@pytest.mark.parametrize("frames", [1, 2, 5, 20, LENGTH])
def test_a_recording_no_longer_than_a_window(frames):
    found = lcnn_jax.timeline(model(), depth=slide("down")[:frames])
    assert spans(found) == ([("down", 0, frames)] if frames >= 20 else [])


def test_a_window_holds_the_same_pixels_as_read_clip():
    depth = slide("down").repeat(4, 1).repeat(4, 2)
    rgb = in_colour(depth).astype(np.float32)
    rgb[:3] /= 255  # dark frames must not settle the level of white
    both = model(["colour", "depth"], "keeps clips")
    lcnn_jax.timeline(both, rgb=rgb, depth=depth[::2])
    longest = max(both.history, key=lambda clip: clip.source_frames)
    whole = lcnn_jax.read_clip(rgb, depth[::2])
    pairs = {(a.tobytes(), b.tobytes()) for a, b in zip(whole.rgb, whole.depth, strict=True)}
    shown = zip(longest.rgb, longest.depth, strict=True)
    assert {(a.tobytes(), b.tobytes()) for a, b in shown} <= pairs


def test_positions_are_the_colour_frames_when_depth_is_slower():
    depth, truth = joined("frozen")
    for channels in (["depth"], ["colour", "depth"]):
        assert_matches(
            lcnn_jax.timeline(model(channels), rgb=in_colour(depth), depth=depth[::2]), truth
        )


def test_lengths_in_seconds_follow_the_recordings_rate():
    depth, truth = joined("frozen")
    timed = model(frames=[9, 10, 11], seconds=[3.6, 4, 4.4])
    found = lcnn_jax.timeline(timed, depth=depth.repeat(6, axis=0), fps=60)
    assert_matches(found, truth.repeat(6))
    assert len(found) == len(LABELS)
    for each in found:
        assert each.start_seconds == pytest.approx(each.start_frame / 60, abs=1e-6)
        assert each.end_seconds == pytest.approx(each.end_frame / 60, abs=1e-6)


def test_a_variable_frame_rate_is_followed_by_its_timestamps(tmp_path):
    depth, truth = joined("frozen")
    instants = np.arange(len(depth))
    kept = instants[(instants < len(depth) / 2) | (instants % 3 == 0)]
    milliseconds = 100 * kept + 3_600_000 * (kept > 10)  # with a gap of an hour
    video = write_video(tmp_path / "day.mkv", depth[kept], milliseconds=milliseconds)
    found = lcnn_jax.timeline(model(seconds=[3.6, 4, 4.4]), depth=video)
    assert_matches(found, truth[kept])
    for each in found:
        assert each.start_seconds == pytest.approx(milliseconds[each.start_frame] / 1000)


def test_a_long_recording_is_read_once_and_never_held(monkeypatch):
    cycle = np.concatenate([slide("down"), np.zeros((160, 48, 56), np.uint16)])
    reads = []

    def peak_memory(cycles):
        def read(positions):
            reads.append(positions)
            return (cycle[at % len(cycle)] for at in positions)

        stream = Stream("day", cycles * len(cycle), read)
        monkeypatch.setattr(labelling, "open_streams", lambda *_: (None, stream))
        tracemalloc.start()
        try:
            assert len(lcnn_jax.timeline(model(), depth="day")) == cycles
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    short, long = peak_memory(3), peak_memory(12)
    assert len(reads) == 2
    assert long - short < 9 * cycle.nbytes / 10


def test_a_run_without_lengths_asks_for_a_window():
    depth, truth = joined("frozen")
    unknown = replace(model(), description=SimpleNamespace(lengths={}))
    with pytest.raises(SettingError, match="--window"):
        lcnn_jax.timeline(unknown, depth=depth)
    assert_matches(lcnn_jax.timeline(unknown, depth=depth, window=LENGTH), truth)
    assert_matches(lcnn_jax.timeline(unknown, depth=depth, window="2s", fps=LENGTH / 2), truth)


@pytest.mark.parametrize(
    ("window", "message"),
    [
        *((text, "number of frames") for text in ("soon", "0", "-3s", "2.5", "infs", "nan")),
        ("2", "longer window"),
        ("2s", "frame rate"),
    ],
)
def test_an_impossible_window_is_refused(window, message):
    with pytest.raises(SettingError, match=message):
        lcnn_jax.timeline(model(), depth=slide("down"), window=window)


def test_streams_that_do_not_fit_are_refused():
    depth = slide("down")
    with pytest.raises(DataError, match="the rgb array: the model needs depth"):
        lcnn_jax.timeline(model(), rgb=in_colour(depth))
    with pytest.raises(DataError, match="upright"):
        lcnn_jax.timeline(model(["colour", "depth"]), in_colour(depth), depth.swapaxes(1, 2))
