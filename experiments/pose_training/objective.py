"""The losses of the two networks."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from experiments.pose_training.sensor import Picture
from experiments.pose_training.solids import FRAME_SHAPE
from lcnn_jax.encoders.pose import networks
from lcnn_jax.encoders.pose.networks import BODY_AREA, Finder, JointNetwork, Votes
from lcnn_jax.encoders.pose.skeleton import JOINTS, MIRRORED
from lcnn_jax.encoders.subnetwork import Params

_LEAST_SEEN = 0.06  # of a body's area, for a person whom the finder must find
_IMPORTANCE = np.array(
    [2 if name.endswith(("elbow", "wrist", "hand")) else 1 for name in JOINTS], np.float32
)
# Front and back can look alike. Choosing the wrong one must cost less than answering between them.
_SWAP_COST = 0.02
_BOX_ERROR = np.array([0.045, 0.045, 0.055, 0.1], np.float32)


def loss(
    params: Params, rooms: Picture, people: Picture, persons: Array, key: Array
) -> tuple[Array, dict[str, Array]]:
    """The finder learns from `rooms`, and the joint network from those persons of `people`.

    The joint network also learns to reject what the finder most wrongly took for a person.
    """
    votes = Finder().apply({"params": params["finder"]}, rooms.log_depth)
    assert isinstance(votes, Votes)
    losses, false_boxes = _finder_losses(votes, rooms)
    rows = jnp.arange(len(persons))
    boxes, places = people.boxes[rows, persons], people.places[rows, persons]
    errors = jax.random.t(key, 5, boxes.shape).clip(-4, 4) * _BOX_ERROR
    centres = networks.to_frame(errors[:, None, :3], boxes)[:, 0]
    boxes = jnp.column_stack([centres, boxes[:, 3] + errors[:, 3]])

    frames = jnp.concatenate([people.log_depth, rooms.log_depth[: len(false_boxes)]])
    crops = jax.vmap(networks.crop)(frames, jnp.concatenate([boxes, false_boxes]))
    found = JointNetwork().apply({"params": params["joints"]}, crops)
    assert isinstance(found, networks.Joints)
    is_person = jnp.arange(len(crops)) < len(boxes)
    # A false box can lie on a person by chance.
    apart = networks.from_box(rooms.boxes[: len(false_boxes), :, :3], false_boxes)
    counts = jnp.append(jnp.ones(len(boxes)), jnp.linalg.norm(apart, axis=-1).min(axis=1) > 0.3)
    rejection = optax.sigmoid_binary_cross_entropy(found.person, is_person)
    losses["rejection"] = 0.5 * (counts * rejection).mean()
    losses |= _joint_losses(jax.tree.map(lambda each: each[: len(boxes)], found), places, boxes)
    return sum(losses.values(), jnp.zeros(())), losses


def _finder_losses(votes: Votes, rooms: Picture) -> tuple[dict[str, Array], Array]:
    padded = jnp.pad(rooms.owners, ((0, 0), (0, -FRAME_SHAPE[0] % 32), (0, 0)), constant_values=-1)
    owners = networks.cell_middles(padded).reshape(len(padded), -1)
    is_own = owners[..., None] == jnp.arange(rooms.boxes.shape[1])
    cells = is_own.sum(axis=1)
    seen = cells * networks.CELL**2 / (BODY_AREA * jnp.exp(2 * rooms.boxes[..., 3]))
    # Large and small people count more nearly alike.
    weights = (is_own * ((seen > _LEAST_SEEN) * (16 / cells.clip(4)) ** 0.5)[:, None]).sum(axis=2)
    wrongness = optax.sigmoid_binary_cross_entropy(votes.logits, owners >= 0)
    true = jnp.take_along_axis(rooms.boxes, owners.clip(0)[..., None], axis=1)
    off = jnp.abs(networks.from_box(votes.boxes[..., None, :3], true)).sum(axis=(2, 3))
    off += jnp.abs(votes.boxes - true)[..., 3]
    losses = {
        "finding": (jnp.where(owners < 0, 1, 2 * weights) * wrongness).sum(axis=1).mean() / 32,
        "box": 2 * (weights * off).sum() / weights.sum().clip(1),
    }
    half = len(owners) // 2
    worst = jnp.where(owners < 0, votes.logits, -jnp.inf)[:half].argmax(axis=1)
    return losses, jax.lax.stop_gradient(votes.boxes[jnp.arange(half), worst])


def _joint_losses(found: networks.Joints, places: Array, boxes: Array) -> dict[str, Array]:
    points = networks.from_box(places, boxes)
    is_inside = ((places[..., :2] > 0) & (places[..., :2] < np.array(FRAME_SHAPE[::-1]))).all(-1)

    def distances(points: Array) -> Array:
        return jnp.sqrt(jnp.square(found.points - points).sum(axis=-1) + 1e-5)

    is_swapped = (distances(points) - distances(points[:, MIRRORED])).mean(axis=1) > _SWAP_COST
    mirrored = jnp.where(is_swapped[:, None], np.array(MIRRORED), np.arange(len(JOINTS)))
    # The mirrored truth is only part of the target, so that the true side stays the better answer.
    swapped_points = jnp.take_along_axis(points, mirrored[..., None], axis=1)
    weights = _IMPORTANCE * jnp.where(jnp.take_along_axis(is_inside, mirrored, axis=1), 1, 0.2)
    weights /= weights.mean()
    errors = distances(swapped_points)
    to_cells = swapped_points[:, None, :, :2] - networks.crop_cells()[:, None, :2]
    nearness = jax.nn.softmax(-jnp.square(to_cells).sum(axis=-1) / (2 * 0.05**2), axis=1)
    guess_errors = jnp.abs(found.guesses - swapped_points[:, None]).sum(axis=-1)
    surprise = jax.lax.stop_gradient(errors) * jnp.exp(-found.log_errors) + found.log_errors
    return {
        "joints": 20 * (weights * (0.85 * errors + 0.15 * distances(points))).mean(),
        "cells": -0.3 * (weights * (nearness * found.log_weights).sum(axis=1)).mean(),
        "guesses": 4 * (weights * (nearness * guess_errors).sum(axis=1)).mean(),
        "confidence": 0.1 * surprise.mean(),
    }
