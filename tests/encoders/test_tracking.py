"""Who performs, from detections that are made up."""

import numpy as np
import pytest

from lcnn_jax.encoders.pose.detection import Detections
from lcnn_jax.encoders.pose.skeleton import JOINTS, TORSO
from lcnn_jax.encoders.pose.tracking import performers

STEPS = 60
BODY = np.random.default_rng(0).uniform(-0.1, 0.1, (len(JOINTS), 3)) * (1, 4, 0)
BODY -= BODY[TORSO].mean(axis=0)


def person(x, distance=3.0, gesture=0.2, seen=range(STEPS), confidence=0.99):
    """Rows of `Detections`. `x` is a place, or the two ends of a walk."""
    height, path = 240 / distance, np.linspace(*np.broadcast_to(x, 2), STEPS)
    for step in seen:
        places = height * BODY + (path[step], 60, np.log(distance))
        places[JOINTS.index("left hand"), 1] += gesture * height * np.sin(step / 4)
        box = (path[step], 60, np.log(distance), np.log(height))
        yield step, box, confidence, places, np.full(len(JOINTS), 0.03)


def paths(*people):
    rows = sorted((row for each in people for row in each), key=lambda row: row[0])
    found = Detections(*map(np.array, zip(*rows, strict=True)))
    return [each.places[:, TORSO, 0].mean(axis=1) for each in performers(found, STEPS, 160)]


@pytest.mark.parametrize(
    "other",
    [
        {"x": (0, 160), "distance": 4},
        {"x": (160, 0), "distance": 2},
        {"x": 20, "gesture": 0.4},
        {"x": 80, "distance": 5, "gesture": 0},
        {"x": 60, "distance": 2, "seen": range(20, 30)},
        {"x": 75, "distance": 2, "confidence": 0.5},
    ],
    ids=["crosses behind", "crosses before", "bystander", "still", "glimpsed", "doubtful"],
)
def test_another_is_not_the_performer(other):
    np.testing.assert_allclose(paths(person(**other), person(95))[0], 95)


def test_a_hidden_performer_moves_straight_on_and_an_absent_one_stays_put():
    (path,) = paths(person((60, 119), seen=[*range(5, 20), *range(35, 50)]))
    np.testing.assert_allclose(path, np.arange(60, 120).clip(65, 109), atol=0.2)


def test_a_sudden_fall_does_not_make_two_people_of_one():
    (path,) = paths(person(60, seen=range(30)), person(110, seen=range(30, 60)))
    np.testing.assert_allclose(path[[0, -1]], (60, 110))


def test_someone_found_twice_is_one():
    assert len(paths(person(80), person(83, confidence=0.9))) == 1


def test_two_act_together_only_if_they_come_near():
    assert len(paths(person((40, 65)), person((130, 100)))) == 2
    assert len(paths(person(40), person(130))) == 1


def test_doubtful_detections_are_nobody():
    assert paths(person(80, confidence=0.7)) == []
