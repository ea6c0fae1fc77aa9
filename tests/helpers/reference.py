"""The paper's equations written plainly, sharing no code and no computation with the library.

A kernel is stored as `[part, set, time, row, column, plane, kernel]`; the 2D layer's has no time
and no plane. A part's features are ordered by time, then by set.
"""

from functools import cache
from itertools import combinations, pairwise

import jax
import jax.numpy as jnp
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def all_segmentations(intervals, parts, shortest, longest):
    """Tries every set of cuts. The last part may be longer than `longest`."""
    found = []
    for cuts in combinations(range(1, intervals), parts - 1):
        lengths = np.diff([0, *cuts, intervals])
        if lengths.min() >= shortest and lengths[:-1].max(initial=0) <= longest:
            found.append([0, *cuts, intervals])
    return found


def frames_between(first_anchor, last_anchor, count):
    """The frame at the middle of each of `count` equal slices; an interval holds two frames."""
    a, b = 2 * int(first_anchor), 2 * int(last_anchor)
    return [a + (b - a) * (2 * k + 1) // (2 * count) for k in range(count)]


def float64_forward(params, video, segmentations, config):
    """One clip's features and scores under each segmentation, by Eq. 9-11 in NumPy."""
    weights = jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), params["params"])

    @cache
    def features_of(part, start, end):
        segment = np.float64(video[frames_between(start, end, config.frames_per_part)])
        return float64_part(weights["subnetwork"], part, segment, config.subnetwork.pool)

    joined = [
        np.concatenate([features_of(part, *ends) for part, ends in enumerate(pairwise(row))])
        for row in segmentations
    ]
    return head(weights, np.stack(joined), np.tanh)


def float64_part(weights, part, segment, pool):
    sets = [segment]
    for name in ("conv1", "conv2"):
        kernels, biases = weights[name]["kernel"][part], weights[name]["bias"][part]
        sets = [
            pooled[..., None]
            for maps, kernel, bias in zip(sets, kernels, biases, strict=True)
            for pooled in np.moveaxis(_max_pool(_equation_9(maps, kernel, bias), pool), -1, 0)
        ]
    kernels, biases = weights["conv3"]["kernel"][part], weights["conv3"]["bias"][part]
    features = [
        np.tanh(bias + np.tensordot(maps[..., 0], kernel, 2))  # Eq. 10, at its only position
        for maps, kernel, bias in zip(sets, kernels, biases, strict=True)
    ]
    return np.concatenate(features, axis=1).ravel()


def head(weights, joined, tanh):
    """The fully connected layer on the parts' concatenated features, and Eq. 11's scores."""
    layer, classifier = weights["fully_connected"], weights["classifier"]
    features = tanh(joined @ layer["kernel"].reshape(joined.shape[-1], -1) + layer["bias"])
    return features, features @ classifier["kernel"] + classifier["bias"]


@jax.default_matmul_precision("highest")  # a GPU would otherwise use TF32
def plain_scores(params, videos, segmentations, config):
    """`[clips, segmentations, classes]`, by `lax.conv` on every segmentation separately."""
    weights, pool = params["params"], config.subnetwork.pool
    joined = []
    for part in range(config.num_parts):
        frames = [
            frames_between(*row[part : part + 2], config.frames_per_part) for row in segmentations
        ]
        maps = videos[:, np.array(frames)]
        maps = maps.reshape(-1, *maps.shape[2:])
        for name in ("conv1", "conv2", "conv3"):
            layer = weights["subnetwork"][name]
            kernel, bias = layer["kernel"][part], layer["bias"][part]
            if name == "conv3":
                maps = _plain_convolution(maps, kernel[:, None, :, :, None], bias)
            else:
                maps, block = _plain_convolution(maps, kernel, bias), (1, 1, pool, pool, 1)
                maps = jax.lax.reduce_window(maps, -np.inf, jax.lax.max, block, block, "VALID")
        joined.append(maps.reshape(len(videos), len(segmentations), -1))
    return head(weights, jnp.concatenate(joined, axis=-1), jnp.tanh)[1]


def _equation_9(maps, kernel, bias):
    patches = sliding_window_view(maps, kernel.shape[:-1])[:, :, :, 0]
    return np.tanh(bias + np.tensordot(patches, kernel, 4))


def _max_pool(maps, pool):
    return sliding_window_view(maps, (pool, pool), (1, 2))[:, ::pool, ::pool].max(axis=(-1, -2))


def _plain_convolution(maps, kernel, bias):
    side_by_side = jnp.concatenate(list(kernel), axis=-1)
    responses = jax.lax.conv_general_dilated(
        maps,
        side_by_side,
        (1, 1, 1),
        "VALID",
        dimension_numbers=("NDHWC", "DHWIO", "NDHWC"),
        feature_group_count=len(kernel),
    )
    return jnp.tanh(responses + bias.ravel())
