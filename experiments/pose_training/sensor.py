"""What a depth camera, and then a file format, make of a scene."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from experiments.pose_training.bodies import SOLIDS_OF_A_BODY
from experiments.pose_training.scenes import PEOPLE, Scene
from experiments.pose_training.solids import FRAME_SHAPE, cast_rays
from lcnn_jax.encoders.pose.skeleton import TORSO
from lcnn_jax.preprocessing.lossy_depth import STRAY


class Picture(NamedTuple):
    """A frame and its truth, in the terms of `lcnn_jax.encoders.pose.networks`.

    `owners` has the person that each pixel shows, or -1.
    """

    log_depth: Float[Array, "*pictures height width"]
    owners: Int[Array, "*pictures height width"]
    places: Float[Array, "*pictures people joints 3"]
    boxes: Float[Array, "*pictures people 4"]


class Dice(NamedTuple):
    """All the randomness of one picture: numbers from 0 to 1, and fields of normal noise."""

    numbers: Float[np.ndarray, " 40"]
    of_solids: Float[np.ndarray, " solids"]
    fields: Float[np.ndarray, "4 height width"]


def roll(random: np.random.Generator, scene: Scene) -> Dice:
    solids = len(scene.ellipsoids) + len(scene.boxes)
    fields = random.standard_normal((4, *FRAME_SHAPE), np.float32)
    return Dice(random.random(40, np.float32), random.random(solids, np.float32), fields)


@jax.jit
def photograph(scene: Scene, dice: Dice) -> Picture:
    numbers = iter(dice.numbers)

    def uniform(low: float, high: float, share: float = 1) -> Array:
        """Or 0, outside that share of the pictures."""
        number = next(numbers) / share
        return jnp.where(number < 1, low + number * (high - low), 0)

    def smooth(field: int, height: int, width: int) -> Array:
        return jax.image.resize(dice.fields[field, :height, :width], FRAME_SHAPE, "linear")

    depth, solids = cast_rays(scene.ellipsoids, scene.boxes, scene.focal_length)
    depth = depth.clip(max=30)
    # Outlines are ragged, and near things look wider than they are.
    ragged, widening = 3 - uniform(0, 2.2, 0.9), uniform(0, 3.5, 0.7) - 2.5
    for axis, sign in ((0, 1), (1, 1), (0, -1), (1, -1)):
        takes = sign * dice.fields[axis] > ragged
        is_nearer = _shifted(depth, sign, axis) < 0.96 * depth
        takes |= is_nearer & (dice.fields[axis] < widening - 0.7 * (1 - axis))
        depth, solids = (
            jnp.where(takes, _shifted(each, sign, axis), each) for each in (depth, solids)
        )
    is_person = (solids >= 0) & (solids < PEOPLE * SOLIDS_OF_A_BODY)
    folds = uniform(0, 0.014) * smooth(0, 30, 50)
    curtains = uniform(0, 0.06, 0.25) * smooth(1, 3, 40) + uniform(0, 0.03) * smooth(2, 15, 20)
    depth += jnp.where(is_person, folds, curtains)

    torso = scene.joints[0, TORSO, 2].mean()
    missing = (solids < 0) | (depth > torso + uniform(0.6, 14))
    side = jnp.where(uniform(0, 1) < 0.5, 1, -1)
    shadow = uniform(2, 9, 0.6)
    for pixels in (1, 2, 3):
        beside = jnp.where(side > 0, _shifted(depth, pixels, 1), _shifted(depth, -pixels, 1))
        missing |= shadow * (1 / beside - 1 / depth) + 0.2 * dice.fields[2] > pixels - 0.3
    # Grazing floors, dark things and hair return little light.
    patches = smooth(3, 24, 32) + 0.3 * dice.fields[3]
    slant = jnp.minimum(*(jnp.abs(_shifted(depth, sign, 0) / depth - 1) for sign in (1, -1)))
    missing |= ~is_person & (uniform(10, 50, 0.5) * slant + 0.4 * patches > 1.3)
    darkness = jnp.where(is_person, jnp.where(solids % SOLIDS_OF_A_BODY, 0.015, 0.3), 0.18)
    is_dark = dice.of_solids[solids] < darkness * uniform(0, 2, 0.7)
    missing |= is_dark & (patches > uniform(-1, 0.5))
    missing |= smooth(2, 40, 53) + 0.3 * dice.fields[1] > 3 - uniform(0, 1.7, 0.6)
    y, x = np.indices(FRAME_SHAPE)
    missing |= (
        (x < uniform(0, 12, 0.2)) | (x > 159 - uniform(0, 12, 0.2)) | (y < uniform(0, 12, 0.2))
    )

    noise = uniform(0, 0.0016) * (dice.fields[3] + smooth(1, 60, 80))
    disparity_step = 1e-5 + uniform(0.001, 0.004, 0.6)
    depth = 1 / (disparity_step * jnp.round((1 / depth + noise / 2) / disparity_step))
    # Files are often scaled from the nearest value, and not from 0.
    nearest = jnp.where(is_person, depth, torso).min()
    origin = uniform(-0.3, 0.65, 0.25) * nearest
    depth = jnp.where(missing, 0, depth - origin).clip(0)

    farthest = jnp.minimum(depth.max(), 3.5 * (nearest - origin)) * uniform(1, 1.3)
    farthest = jnp.maximum(farthest, 1.2 * (torso - origin))
    levels = jnp.minimum(depth / farthest, 1) * 255
    blurred = sum(_shifted(levels, sign, axis) for sign in (1, -1) for axis in (0, 1)) / 4
    ripples = uniform(0, 0.25) * jnp.abs(blurred - levels).clip(max=60) * dice.fields[2][::-1]
    ripples += uniform(0, 1.3) * smooth(3, 40, 53)
    # A pixel at the rim of a hole may have been partly missing before it was shrunk.
    is_rim = sum(_shifted(missing, sign, axis) for sign in (1, -1) for axis in (0, 1)) > 0
    levels *= 1 - is_rim * (uniform(0, 0.9, 0.8) * dice.fields[1][::-1]).clip(0, 1)
    levels = jnp.round(levels + uniform(0, 0.4) * (blurred - levels) + ripples)
    lossy = jnp.where(levels > STRAY * levels.max(), levels * farthest / 255, 0)
    depth = jnp.where(uniform(0, 1) < 0.4, lossy, depth)

    places = (
        jnp.asarray(scene.joints)
        .at[..., 2]
        .set(jnp.log((scene.joints[..., 2] - origin).clip(0.05)))
    )
    boxes = jnp.column_stack([places[:, TORSO].mean(axis=1), jnp.log(scene.heights)])
    owners = jnp.where(is_person & (depth > 0), solids // SOLIDS_OF_A_BODY, -1).astype(jnp.int8)
    return Picture(jnp.log(jnp.where(depth > 0, depth, jnp.nan)), owners, places, boxes)


def _shifted(image: Array, pixels: int, axis: int) -> Array:
    places = np.arange(image.shape[axis]) - pixels
    return jnp.where(
        np.expand_dims(places % len(places) == places, 1 - axis),
        jnp.roll(image, pixels, axis),
        image,
    )
