"""The useful arithmetic of the `paper` network, for its share of the matrix-product rate."""

import numpy as np

from experiments.benchmark.paper_peer import segment_tables, shared_windows
from lcnn_jax.encoders.paper import PaperNetwork
from lcnn_jax.model.enumerated.config import ModelConfig


def search_work(config: ModelConfig, clips: int) -> int:
    """Multiply-adds when nothing is computed twice."""
    tables, choices = segment_tables(config)
    classifier = choices.shape[1] * config.feature_size * config.num_classes
    return clips * (sum(sum(_layer_work(config, table)) for table in tables) + classifier)


def training_work(config: ModelConfig, clips: int) -> int:
    """Each layer is run for its output, its weights' gradient and, above the first, its input's."""
    first, *others = _layer_work(config, np.arange(config.frames_per_part)[None])
    return clips * config.num_parts * (2 * first + 3 * sum(others))


def _layer_work(config: ModelConfig, table: np.ndarray) -> list[int]:
    """The multiply-adds of each layer of one part, on a table of segments."""
    network = config.subnetwork
    assert isinstance(network, PaperNetwork)
    shapes = (network.first_shape, network.second_shape)
    frames, windows, places = shared_windows(table, [shape[0] for shape in shapes])
    _, height, width, planes = config.input_shape
    inputs, sets, work = len(frames), 1, []
    for (time, rows, columns), kernels, outputs in zip(
        shapes, network.kernels[:2], windows, strict=True
    ):
        height, width, sets = height - rows + 1, width - columns + 1, sets * kernels
        slices = time * min(inputs, len(outputs))
        work.append(slices * height * width * rows * columns * planes * sets)
        height, width = height // network.pool, width // network.pool
        inputs, planes = len(outputs), 1
    sets *= network.kernels[2]
    return [*work, inputs * height * width * sets, places.size * sets * config.feature_size]
