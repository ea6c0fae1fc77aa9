"""Everyone in each depth frame, with their joints. No frame depends on another."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from lcnn_jax.encoders.pose import networks
from lcnn_jax.encoders.pose.networks import BODY_AREA, CELL, FRAME_SIDE, Finder, JointNetwork, Votes
from lcnn_jax.encoders.pose.skeleton import JOINTS
from lcnn_jax.encoders.subnetwork import Params
from lcnn_jax.preprocessing.lossy_depth import STRAY, is_lossy
from lcnn_jax.support.threads import shared_threads, thread_count

_MOST_PEOPLE = 4
# Frames or crops. One size of call needs one compilation, and a few at once fit a core's cache.
_IN_A_CALL, _AT_ONCE_ON_A_CPU = 32, 4
# How far apart votes can be, in standing heights.
_SAME_PERSON = np.array([0.2, 0.2, 0.25], np.float32)
_LEAST_SUPPORT = 0.025  # of the votes that a whole body would have


class Detections(NamedTuple):
    """In the terms of `networks`.

    Attributes:
        frames: the index of each one's frame, rising.
        boxes: where the finder saw someone.
        confidences: that it is a person, from 0 to 1.
        places: the joints.
        errors: how far off each joint is likely to be, in standing heights.
    """

    frames: Int[np.ndarray, " detections"]
    boxes: Float[np.ndarray, "detections 4"]
    confidences: Float[np.ndarray, " detections"]
    places: Float[np.ndarray, "detections joints 3"]
    errors: Float[np.ndarray, "detections joints"]


def standard_size(height: int, width: int) -> tuple[int, int]:
    scale = FRAME_SIDE / max(height, width)
    return max(1, round(height * scale)), max(1, round(width * scale))


def detect(params: Params, depth: np.ndarray) -> Detections:
    """From raw frames of any size and unit."""
    frames = log_depth(depth)
    boxes, support = find_people(params, frames)
    indices, ranks = np.nonzero(support > _LEAST_SUPPORT)
    boxes, support = boxes[indices, ranks], support[indices, ranks]
    person, places, errors = locate_joints(params, frames, indices, boxes)
    return Detections(indices, boxes, person * np.tanh(support / 0.15), places, errors)


def find_people(params: Params, frames: np.ndarray) -> list[np.ndarray]:
    """For each frame: a few boxes, and their shares of a whole body's votes."""
    return _joined(_in_batches(_find, params, lambda at: (frames[at],), len(frames)))


def locate_joints(
    params: Params, frames: np.ndarray, indices: np.ndarray, boxes: np.ndarray
) -> list[np.ndarray]:
    """For each box, in the frame of that index: the chance of a person, joints and errors."""
    nothing = np.empty(0), np.empty((0, len(JOINTS), 3)), np.empty((0, len(JOINTS)))
    found = _in_batches(_locate, params, lambda at: (frames[indices[at]], boxes[at]), len(boxes))
    return _joined([nothing, *found])


def _joined(batches: list[Any]) -> list[np.ndarray]:
    return [np.concatenate(each, dtype=np.float32) for each in zip(*batches, strict=True)]


def log_depth(depth: np.ndarray) -> np.ndarray:
    if (size := standard_size(*depth.shape[1:])) != depth.shape[1:]:
        rows, columns = (
            ((np.arange(new) + 0.5) * old / new).astype(int)
            for new, old in zip(size, depth.shape[1:], strict=True)
        )
        depth = depth[:, rows][:, :, columns]
    least = STRAY * depth.max() if is_lossy(depth[:: 1 + len(depth) // 4]) else 0
    return np.log(np.where(depth > least, depth, np.float32(np.nan)), dtype=np.float32)


def _in_batches(
    network: Callable[..., Any], params: Params, take: Callable[[np.ndarray], Any], count: int
) -> list[Any]:
    """In equal shares on threads, as XLA gives so small a network one core."""
    at_once = _AT_ONCE_ON_A_CPU if jax.default_backend() == "cpu" else _IN_A_CALL
    size = min(_IN_A_CALL, at_once * (1 + (count - 1) // (at_once * thread_count()))) or 1

    def run(first: int) -> list[np.ndarray]:
        used = min(size, count - first)
        inputs = take(first + np.arange(_IN_A_CALL).clip(max=used - 1))
        found = _on_the_first(used, network, params, inputs, at_once)
        return [each[:used] for each in jax.device_get(found)]

    return list(shared_threads().map(run, range(0, count, size)))


@partial(jax.jit, static_argnames=("network", "at_once"))
def _on_the_first(
    used: int, network: Callable[..., Any], params: Params, inputs: Any, at_once: int
) -> Any:
    """The rest is padding, and costs nothing. A call costs as much as a frame, so there are few."""
    if at_once == _IN_A_CALL:
        return network(params, *inputs)

    def run(chunk: Any) -> Any:
        first, *own = chunk
        blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(network, params, *own))
        return jax.lax.cond(first < used, lambda: network(params, *own), lambda: blank)

    chunks = [each.reshape(-1, at_once, *each.shape[1:]) for each in inputs]
    found = jax.lax.map(run, (jnp.arange(0, _IN_A_CALL, at_once), *chunks))
    return jax.tree.map(lambda each: each.reshape(-1, *each.shape[2:]), found)


@jax.jit
def _find(params: Params, frames: Array) -> tuple[Array, Array]:
    with jax.default_matmul_precision("highest"):
        votes = Finder().apply({"params": params["finder"]}, frames)
        return jax.vmap(_count_votes)(votes)  # type: ignore[arg-type]


def _count_votes(votes: Votes) -> tuple[Array, Array]:
    """The boxes on which most cells agree, each with its share of a whole body's votes."""

    def next_person(weights: Array, _: Any) -> tuple[Array, tuple[Array, Array]]:
        box = votes.boxes[weights.argmax()]
        for _ in range(3):
            offsets = by_coordinate - box[:, None]
            x, y, z = offsets[:3] / (networks.one_height(box[3:]) * _SAME_PERSON)[:, None]
            distance = x * x + y * y + z * z
            agreeing = weights * (1 - distance / 2).clip(0)
            box += offsets @ agreeing / agreeing.sum().clip(1e-9)
        own = jnp.where(distance < 2, weights, 0)
        return weights - own, (box, own.sum() * CELL**2 / (BODY_AREA * jnp.exp(2 * box[3])))

    weights, by_coordinate = jnp.square(jax.nn.sigmoid(votes.logits)), votes.boxes.T
    return jax.lax.scan(next_person, weights, length=_MOST_PEOPLE)[1]


@jax.jit
def _locate(params: Params, frames: Array, boxes: Array) -> tuple[Array, Array, Array]:
    with jax.default_matmul_precision("highest"):
        crops = jax.vmap(networks.crop)(frames, boxes)
        found = JointNetwork().apply({"params": params["joints"]}, crops)
    assert isinstance(found, networks.Joints)
    places = networks.to_frame(found.points, boxes)
    return jax.nn.sigmoid(found.person), places, jnp.exp(found.log_errors)
