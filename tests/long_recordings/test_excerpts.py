import numpy as np
import pytest

from lcnn_jax.long_recordings.excerpts import Excerpts
from lcnn_jax.reading.clip import key_positions
from lcnn_jax.reading.feature_values import Features
from lcnn_jax.reading.read import open_streams
from lcnn_jax.reading.reduce import synchronise
from lcnn_jax.reading.versions import Corrections


@pytest.mark.parametrize("frames", [1, 7, 881, 945, 3000])
@pytest.mark.parametrize("frames_a_step", [0.4, 1.67, 2, 25])
def test_every_frame_has_one_excerpt_which_shows_the_right_ones(frames, frames_a_step):
    numbers = np.arange(frames)
    depth = np.tile(1000 + numbers[:, None, None], (1, 6, 8)).astype(np.uint16)
    rgb = np.tile((numbers // 12).astype(np.uint8)[:, None, None, None], (1, 6, 200, 3))
    recording = synchronise(*open_streams(rgb, depth, Corrections()), 30)
    features, pace = Features(numbers[:, None].repeat(2, 0)), np.full(frames, 1 / frames_a_step)
    streams, answered = ("rgb", "depth", "features"), []
    for clip, steps, core in Excerpts(recording, features, streams, Corrections(), pace, True).read(
        255
    ):
        answered += core
        own = range(clip.start_frame, clip.start_frame + clip.source_frames)
        assert steps == max(1, round(len(own) / frames_a_step)) <= 512
        assert own.start <= max(0, core.start - 30 * frames_a_step)
        assert own.stop >= min(frames, core.stop + 30 * frames_a_step)
        assert clip.duration == pytest.approx(len(own) / 30)
        np.testing.assert_array_equal(clip.depth[:, 0, 0], 1000 + own.start + clip.positions)
        np.testing.assert_array_equal(clip.features[::2, 0], own)
        keys = np.stack(list(clip.key_frames()))
        wanted = own.start + key_positions(len(own), clip.duration)
        assert keys.shape[2] == 200
        np.testing.assert_allclose(keys[:, 0, 0, 0], wanted // 12, atol=1)
    assert answered == list(range(frames))
