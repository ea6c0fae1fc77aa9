"""The array core runs on a GPU at its stated precision, and on a machine with little installed."""

import re
import subprocess
import sys
from functools import partial

import jax
import jax.numpy as jnp
import pytest

import lcnn_jax
from lcnn_jax.encoders.pose import detection
from lcnn_jax.encoders.pose.weights import load_weights
from lcnn_jax.settings import TrainSettings
from lcnn_jax.training.presets import RECIPES, resolve_preset
from lcnn_jax.training.step import Batch, initial_state, train_step
from tests.helpers.model_cases import own_config, param_shapes

CLIPS = 2
STEPS = 100


def cuda_program(function, *arguments):
    return function.trace(*arguments).lower(lowering_platforms=("cuda",)).as_text()


def videos_of(config):
    return jax.ShapeDtypeStruct((CLIPS, *config.input_shape), jnp.float32)


def inference_program(config):
    return cuda_program(lcnn_jax.infer, param_shapes(config), videos_of(config), config)


def training_program(config, settings):
    start = partial(initial_state, settings=settings)
    batch = Batch(videos_of(config), jnp.zeros(CLIPS, int))
    if settings.objective == "algorithm1":
        boundaries = lcnn_jax.segmentations(config)[:CLIPS]
        batch = batch._replace(boundaries=boundaries, centre=jnp.zeros(config.feature_size))
    state = jax.eval_shape(start, param_shapes(config))
    return cuda_program(train_step, state, batch, jax.random.key(0), config, settings, STEPS)


def precisions(program):
    """The precisions that a program's matrix products and convolutions ask for."""
    found = set()
    for line in re.findall(r"stablehlo\.(?:dot_general|convolution).*", program):
        stated = re.search(r"lhs_precision_type = (\w+)", line)
        stated = stated or re.search(r"precision(?: = \[| )(HIGHEST|HIGH)\b", line)
        found.add(stated[1] if stated else "DEFAULT")
    return found


@pytest.mark.parametrize("preset", ["paper", "lite"])
def test_inference_and_training_lower_for_cuda_in_float32_throughout(preset):
    config, settings = resolve_preset(preset, 5, (), {"precision": "highest"})
    for program in (inference_program(config), training_program(config, settings)):
        assert precisions(program) == {"HIGHEST"}
        assert "callback" not in program  # nothing goes to the host inside a step


def test_auto_lowers_for_cuda_in_float32_with_nothing_sent_to_the_host():
    config = lcnn_jax.ChainConfig(num_classes=5, encoder=("pose", "pixels"), channels=("depth",))
    settings = TrainSettings(**RECIPES["auto"].learning)
    params = jax.eval_shape(partial(lcnn_jax.init, config=config), key := jax.random.key(0))
    steps = jax.ShapeDtypeStruct((CLIPS, 32, config.input.shape[1]), jnp.float32)
    state = jax.eval_shape(partial(initial_state, settings=settings), params)
    batch, frames = Batch(steps, jnp.zeros(CLIPS, int)), jnp.zeros((2, 120, 160))
    for program in (
        cuda_program(detection._find, load_weights(), frames),
        cuda_program(detection._locate, load_weights(), frames, jnp.zeros((2, 4))),
        cuda_program(lcnn_jax.infer, params, steps, config),
        cuda_program(train_step, state, batch, key, config, settings, STEPS),
    ):
        assert precisions(program) == {"HIGHEST"} and "callback" not in program


@pytest.mark.parametrize(
    ("precision", "spellings"), [("tensorfloat32", [{"HIGH"}, {"tf32"}]), ("bfloat16", [{"bf16"}])]
)
def test_a_lower_precision_reaches_a_users_network_and_its_gradient(precision, spellings):
    config, settings = own_config(precision=precision), TrainSettings()
    assert precisions(inference_program(config)) in spellings
    assert precisions(training_program(config, settings)) in spellings


def test_the_array_core_loads_no_video_dataset_checkpoint_or_plotting_library():
    script = """
import sys
import lcnn_jax
assert "jax" not in sys.modules
import jax
config = lcnn_jax.ModelConfig.paper(3, num_parts=1)
params = jax.eval_shape(lambda: lcnn_jax.init(jax.random.key(0), config))
videos = jax.ShapeDtypeStruct((1, *config.input_shape), "float32")
lcnn_jax.infer.trace(params, videos, config)
lcnn_jax.score_segmentations, lcnn_jax.segmentations, lcnn_jax.losses, lcnn_jax.SubNetwork
print(*{name.partition(".")[0] for name in sys.modules})
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    loaded = set(run.stdout.split())
    assert "flax" in loaded
    heavy = {"av", "PIL", "h5py", "matplotlib", "orbax", "tensorflow", "tensorflow_datasets"}
    assert not loaded & heavy
