"""Fine motion, which the tower misses: optical flow, less the camera's own, as local patterns."""

from functools import cache
from itertools import pairwise

import numpy as np
from jaxtyping import Float, UInt8
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from lcnn_jax.preprocessing.resample import in_cells

_LONG_SIDE, _CELL, _FEWEST_CELLS = 160, 8, 6
_ANGLES = np.linspace(0, 2 * np.pi, 8, endpoint=False, dtype=np.float32)[:, None, None]
_KINDS = 3 * len(_ANGLES)  # the flow, and the edges of its two components, by direction
_EDGE_GAIN = 5
# Motion counts against that of the flows round it, or against this if all is nearly still.
_SURROUNDING_FLOWS, _STILL = 6, 0.02
_BUSIEST_CELLS, _PATTERNS, _BANDS = 48, 256, 3
_BAND_GAIN = 0.5

WIDTH = 2 * _PATTERNS + _BANDS * _KINDS


def small_greys(frames: np.ndarray) -> UInt8[np.ndarray, "frames height width"]:
    """At one scale, and in whole cells."""
    import cv2  # It takes a quarter of a second, which depth need not pay.

    cells = np.array(frames.shape[2:0:-1]) * _LONG_SIDE / max(frames.shape[1:3]) / _CELL
    size = (_CELL * cells.round().clip(_FEWEST_CELLS).astype(int)).tolist()
    return np.stack([cv2.resize(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY), size) for each in frames])


def describe(greys: np.ndarray, paces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From each frame to the next: `WIDTH` values, and how fast each cell moves.

    `paces` make up for uneven intervals between the frames.
    """
    cells = _directions_in_cells(greys) * paces.astype(np.float32)[:, None, None, None]
    speeds = cells[:, : len(_ANGLES)].sum(axis=1)
    usual = ndimage.gaussian_filter1d(
        cells.mean(axis=(1, 2, 3)), _SURROUNDING_FLOWS, mode="nearest"
    )
    cells /= (usual + _STILL)[:, None, None, None]
    bands = _BAND_GAIN**2 * in_cells(cells, (_BANDS, 1)).reshape(len(cells), -1)
    values = np.sqrt(np.hstack([_patterns(cells), bands]))
    return values.astype(np.float16), speeds.astype(np.float16)


def _directions_in_cells(greys: np.ndarray) -> Float[np.ndarray, "flows kinds rows columns"]:
    import cv2

    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    finder.setFinestScale(1)
    finder.setPatchStride(3)
    grid, cells = (greys.shape[1] // _CELL, greys.shape[2] // _CELL), []
    for before, after in pairwise(greys):
        flow = finder.calc(before, after, None)  # type: ignore[call-overload]
        flow = cv2.resize(flow, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        flow = np.moveaxis(without_the_camera(flow), -1, 0)
        down, across = np.gradient(_EDGE_GAIN * flow, axis=(1, 2))
        x, y = (np.concatenate(each)[:, None] for each in ((flow[:1], across), (flow[1:], down)))
        along = np.cos(_ANGLES) * x + np.sin(_ANGLES) * y
        directions = (3.4 * along - 2.4 * np.sqrt(x * x + y * y)).clip(0)
        cells.append(in_cells(directions, grid).reshape(_KINDS, *grid))
    return np.stack(cells)


def without_the_camera(flow: Float[np.ndarray, "height width 2"]) -> np.ndarray:
    """Takes off the affine motion that most of the frame shares: a pan, a zoom or a roll."""
    y, x = np.mgrid[-1 : 1 : flow.shape[0] * 1j, -1 : 1 : flow.shape[1] * 1j]  # type: ignore[misc]
    basis = np.stack([np.ones_like(x), x, y], axis=-1)
    places, seen = basis[2::4, 2::4].reshape(-1, 3), flow[2::4, 2::4].reshape(-1, 2)
    left = seen - np.median(seen, axis=0)
    for _ in range(4):
        errors = np.square(left).sum(axis=1)
        trusted = places / np.square(1 + errors / (np.median(errors) + 1e-4))[:, None]
        camera = np.linalg.solve(trusted.T @ places, trusted.T @ seen)
        left = seen - places @ camera
    return (flow - basis @ camera).astype(np.float32)


def _patterns(cells: np.ndarray) -> Float[np.ndarray, "flows patterns"]:
    """How much of the motion is like each of some random patterns, wherever in the frame it is.

    A pattern spans five cells each way and seven flows.
    """
    smooth = np.sqrt(ndimage.uniform_filter1d(cells, 3, axis=0, mode="nearest").clip(0))
    padded = np.pad(smooth, ((3, 3), (0, 0), (2, 2), (2, 2)), mode="edge")
    windows = sliding_window_view(padded, (7, 5, 5), (0, 2, 3))[..., ::3, ::2, ::2]
    likenesses = []
    for own, amounts in zip(windows, cells.mean(axis=1), strict=True):
        busiest = np.argsort(-amounts, axis=None, kind="stable")[:_BUSIEST_CELLS]
        rows, columns = np.unravel_index(busiest, amounts.shape)
        local = own.transpose(1, 2, 0, 3, 4, 5)[rows, columns].reshape(len(busiest), -1)
        local -= local.mean(axis=1, keepdims=True)
        likeness = local / (np.linalg.norm(local, axis=1, keepdims=True) + 1e-3) @ _drawn_patterns()
        strong = (np.hstack([likeness, -likeness]) - 1).clip(0)
        likenesses.append(amounts[rows, columns] @ strong / _BUSIEST_CELLS)
    return np.stack(likenesses)


@cache
def _drawn_patterns() -> np.ndarray:
    # Stored runs depend on these, and NumPy promises to repeat only this generator's numbers.
    return np.random.RandomState(0).standard_normal((_KINDS * 27, _PATTERNS)).astype(np.float32)
