"""Writes a trained model as a `jax.export` artifact, with its contract beside it."""

import hashlib
import json
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import jax.export
import jax.numpy as jnp
import numpy as np

from lcnn_jax.errors import RunError, SettingError, require_path
from lcnn_jax.model.enumerated.config import ModelConfig
from lcnn_jax.model.inference import infer
from lcnn_jax.runs.trained import Model, as_model
from lcnn_jax.support.files import write_together
from lcnn_jax.support.outputs import claim_outputs

FORMAT = "lcnn-jax export"
FORMAT_VERSION = 1

_PLATFORMS = ("cpu", "cuda")
_CLIPS_AT_ONCE_ON_ACCELERATORS = 16

_Outputs = dict[str, jax.Array]

_MEANINGS = {
    "labels": "The best class, as an index into `classes`.",
    "scores": "In the order of `classes`. They rank the classes, and are not probabilities.",
    "boundaries": (
        "The anchors that bound the parts, both ends included. Anchor k lies at "
        "`anchor_shares[k]` of the clip's duration."
    ),
    "features": "The last hidden layer's output, under those boundaries.",
}
_STEP_BOUNDARIES = "The step at which each part starts, and the one after the last part's end."


def export(
    run: Model | str | PathLike[str], out: str | PathLike[str], *, force: bool = False
) -> Path:
    """Write `infer` with the weights inside, for any batch size, to run with JAX alone.

    Args:
        run: a run folder, or a loaded model.
        out: the artifact's file.
        force: replace the artifact and its contract if they exist.

    Returns:
        The path of the contract, which is `out` with `.json` added.
    """
    artifact_file = require_path("out", out)
    contract_file = Path(f"{artifact_file}.json")
    if artifact_file.suffix.lower() == ".json":
        raise SettingError(
            f"{artifact_file} would not be JSON: name the artifact, such as "
            f"{artifact_file.with_suffix('.jax')}, and its contract is written beside it"
        )
    claim_outputs([artifact_file, contract_file], force=force)
    model = as_model(run)
    exported = _trace(model)
    artifact = bytes(exported.serialize())
    contract = _contract(model, exported) | {"sha256": hashlib.sha256(artifact).hexdigest()}
    text = json.dumps(contract, indent=2, ensure_ascii=False) + "\n"
    try:
        write_together({artifact_file: artifact, contract_file: text})
    except OSError as error:
        raise RunError(f"cannot export to {artifact_file}: {error}") from error
    return contract_file


def _trace(model: Model) -> jax.export.Exported:
    weights = jax.device_get(model.params)

    def lcnn_infer(videos: jax.Array) -> _Outputs:
        # Without the barrier, XLA does arithmetic on the constant weights while it compiles.
        params = jax.lax.optimization_barrier(weights)

        def infer_chunk(chunk: jax.Array) -> _Outputs:
            return infer(params, chunk, model.config)._asdict()

        return jax.lax.platform_dependent(
            videos,
            cpu=partial(_in_chunks, infer_chunk, size=1),
            default=partial(_in_chunks, infer_chunk, size=_CLIPS_AT_ONCE_ON_ACCELERATORS),
        )

    sizes = ["batch", *(str(size or "steps") for size in model.config.input.shape)]
    videos = jax.ShapeDtypeStruct(jax.export.symbolic_shape(", ".join(sizes)), jnp.float32)
    return jax.export.export(jax.jit(lcnn_infer), platforms=_PLATFORMS)(videos)


def _in_chunks(function: Callable[[jax.Array], _Outputs], videos: jax.Array, size: int) -> _Outputs:
    """Apply `function` to `size` clips at a time, so that no network meets a symbolic shape."""
    batch = videos.shape[0]
    starts = size * jnp.arange((batch + size - 1) // size)
    # The last chunk is filled up with the last clip.
    chunks = jax.lax.map(
        lambda start: function(videos.take(start + np.arange(size), axis=0, mode="clip")), starts
    )
    clips = jnp.arange(batch)
    return {name: values[clips // size, clips % size] for name, values in chunks.items()}


def _contract(model: Model, exported: jax.export.Exported) -> dict[str, Any]:
    config, description = model.config, model.description
    outputs = jax.tree.unflatten(exported.out_tree, exported.out_avals)
    meanings, anchors = _MEANINGS | {"boundaries": _STEP_BOUNDARIES}, {}
    if isinstance(config, ModelConfig):
        meanings = _MEANINGS
        anchors = {"anchor_shares": [k / config.num_intervals for k in range(config.num_anchors)]}
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "jax_version": jax.__version__,
        "lcnn_jax_version": version("lcnn-jax"),
        "platforms": exported.platforms,
        "classes": model.classes,
        "preset": description.preset,
        "trained_on_generated_clips": description.generated,
        "input": {
            **_array(exported.in_avals[0]),
            "preprocessing_version": config.preprocessing_version,
            **config.input.contract(),
        },
        "outputs": {
            name: _array(outputs[name]) | {"meaning": meaning} for name, meaning in meanings.items()
        },
        **anchors,
    }


def _array(array: Any) -> dict[str, Any]:
    return {
        "shape": [size if isinstance(size, int) else None for size in array.shape],
        "dtype": array.dtype.name,
    }
