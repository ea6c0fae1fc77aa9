import numpy as np
import pytest

from experiments.pose_training.plain_room import frame, standing
from experiments.synthetic.disturbances import _displaced, disturbances
from lcnn_jax import read_clip


def alone(index):
    depth = frame(standing()[index])
    person = np.where(depth < frame(standing()[index], 50), depth, 0)
    return read_clip(depth=np.stack([person] * 6))


def test_a_square_moves_as_a_camera_would_see_it():
    square = np.zeros((1, 120, 160), np.float32)
    square[:, 40:80, 60:100] = 1
    _, rows, columns = np.nonzero(seen := _displaced(square, np.array([0.4]), away=1))
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (50, 69, 99, 118)
    assert set(seen.ravel()) == {0, 2}


@pytest.mark.parametrize("name", disturbances([]))
def test_each_changes_the_clip_and_alike_every_time(name):
    change, clip = disturbances([alone(3)])[name], alone(2)
    first, second = change(clip).depth, change(clip).depth
    np.testing.assert_array_equal(first, second)
    assert len(first) > 6 or np.mean((first > 0) != (clip.depth > 0)) > 0.002
