"""The drawn scenes, and the command that trains on them."""

import jax
import numpy as np

from experiments.pose_training.__main__ import main
from experiments.pose_training.scenes import scenes
from experiments.pose_training.sensor import photograph, roll
from experiments.pose_training.solids import X, Y, Z, cast_rays, solid, turn
from lcnn_jax.encoders.pose.skeleton import TORSO
from lcnn_jax.encoders.pose.weights import draw_weights, load_weights


def test_rays_end_on_the_surfaces_and_the_nearer_hides_the_farther():
    axes = turn(Y, 30) @ turn(X, 50)
    egg, box = solid(3 * Z, np.array([0.3, 0.6, 0.2]), axes), solid(5 * Z, np.ones(3), axes)
    depth, seen = cast_rays(egg[None], box[None], 140.0)
    y, x = (np.indices(depth.shape) + 0.5 - np.array([60, 80])[:, None, None]) / 140
    points = np.stack([x, y, np.ones_like(x)], axis=-1) * np.asarray(depth)[..., None]
    assert seen[60, 80] == 0 and seen[0, 0] == -1
    for index, (each, order) in enumerate(((egg, 2), (box, np.inf))):
        own = np.linalg.solve(each[:, :3], (points[seen == index] - each[:, 3]).T)
        assert own.size > 1000
        np.testing.assert_allclose(np.linalg.norm(own, order, axis=0), 1, atol=1e-3)


def test_the_truth_lies_on_the_person_in_the_picture():
    random, behind = np.random.default_rng(5), []
    for _, scene in zip(range(60), scenes(random), strict=False):
        picture = jax.device_get(photograph(scene, roll(random, scene)))
        x, y, log_depth = picture.places[0, TORSO].mean(axis=0)
        if 0 < x < 160 and 0 < y < 120 and picture.owners[int(y), int(x)] == 0:
            behind.append(log_depth - picture.log_depth[int(y), int(x)])
    assert len(behind) > 25 and 0.02 < np.median(behind) < 0.12


def test_the_command_writes_weights_like_those_shipped(tmp_path):
    main(["--steps", "3", "--out", str(tmp_path / "new.safetensors")])
    new, drawn = load_weights(tmp_path / "new.safetensors"), draw_weights(jax.random.key(0))
    assert jax.tree.map(np.shape, new) == jax.tree.map(np.shape, load_weights())
    for name in new:
        moves = jax.tree.map(lambda a, b: np.abs(a - b).max(), new[name], drawn[name])
        assert 1e-3 < max(jax.tree.leaves(moves)) < 1
