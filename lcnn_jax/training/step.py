"""One jitted update of the classifier and the network: steps (ii) and (iii) of Algorithm 1."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int

from lcnn_jax import losses
from lcnn_jax.encoders.subnetwork import Params
from lcnn_jax.model.inference import Config, head_of
from lcnn_jax.model.results import Batch
from lcnn_jax.settings import TrainSettings
from lcnn_jax.support.batching import copied_to_all


class State(NamedTuple):
    params: Params
    optimizer: Any
    step: Int[Array, ""]


class Measures(NamedTuple):
    """What a step saw before it updated anything."""

    loss: Float[Array, ""]
    correct: Array
    features: Float[Array, "batch features"]


def initial_state(params: Params, settings: TrainSettings) -> State:
    optimizer = jax.jit(_optimizer(settings, 1).init)(params["params"])
    return State(params, optimizer, jnp.zeros((), jnp.int32))


@partial(jax.jit, static_argnames=("config", "settings"))
def train_step(
    state: State,
    batch: Batch,
    key: Array,
    config: Config,
    settings: TrainSettings,
    total_steps: int,
) -> tuple[State, Measures]:
    """Take one step. Its randomness depends only on `key` and the step's number."""
    key = jax.random.fold_in(key, state.step)
    weights = state.params["params"]

    def loss_of(weights: Params) -> tuple[Array, tuple[Measures, Params]]:
        return objective(
            state.params | {"params": weights}, batch, key, state.step, config, settings
        )

    gradients, (measures, statistics) = jax.grad(loss_of, has_aux=True)(weights)
    updates, optimizer = _optimizer(settings, total_steps).update(
        gradients, state.optimizer, weights
    )
    params = state.params | statistics | {"params": optax.apply_updates(weights, updates)}
    return copied_to_all((State(params, optimizer, state.step + 1), measures), batch.labels)


def objective(
    params: Params, batch: Batch, key: Array, step: Array, config: Config, settings: TrainSettings
) -> tuple[Array, tuple[Measures, Params]]:
    """The loss of a batch, with what the step reports and its new batch statistics."""
    features, scores, alignment_loss, statistics = head_of(config).training_pass(
        params, batch, key, step, config, settings
    )
    loss = _loss(params["params"]["classifier"]["kernel"], features, scores, batch, settings)
    loss += alignment_loss
    return loss, (Measures(loss, scores.argmax(axis=1) == batch.labels, features), statistics)


def _loss(
    weights: Array, features: Array, scores: Array, batch: Batch, settings: TrainSettings
) -> Array:
    arguments = (weights, features, scores, batch.labels)
    balance: dict[str, Any] = {
        "hinge_weight": settings.hinge_weight,
        "radius_weight": settings.radius_weight,
    }
    if callable(settings.loss):
        return settings.loss(*arguments)
    if settings.loss == "softmax":
        return losses.softmax(scores, batch.labels).mean()
    if settings.loss == "svm":
        total = losses.svm(weights, scores, batch.labels, hinge_weight=settings.hinge_weight)
    elif settings.loss == "radius_margin":
        total = losses.radius_margin(*arguments, **balance, centre=batch.centre)
    else:
        total = losses.radius_margin_l2(*arguments, **balance, alpha=settings.alpha)
    return total / settings.hinge_weight  # so that lambda does not rescale the learning rates


def _optimizer(settings: TrainSettings, total_steps: int) -> optax.GradientTransformation:
    def rule(rate: float, decay: float) -> optax.GradientTransformation:
        schedule = optax.constant_schedule(rate)
        if settings.schedule == "one_cycle":
            schedule = partial(_one_cycle, rate, total_steps)
        if settings.optimizer == "sgd":
            return optax.sgd(schedule, settings.momentum)
        return optax.adamw(schedule, weight_decay=decay, mask=_kernels)

    rules = {
        "network": rule(settings.network_rate, settings.weight_decay),
        "classifier": rule(settings.classifier_rate, 0.0),  # its decay is in the loss
    }
    return optax.partition(
        rules, lambda weights: {name: name if name in rules else "network" for name in weights}
    )


def _one_cycle(rate: float, total_steps: int, step: Array) -> Array:
    """`total_steps` may be traced, so that runs and folds of any length share one program."""
    phase = jnp.interp(step, jnp.array([0, total_steps // 7, total_steps]), jnp.arange(3))
    return optax.warmup_cosine_decay_schedule(rate / 25, rate, 1, 2)(phase)


def _kernels(weights: Params) -> Params:
    return jax.tree.map_with_path(lambda path, _: path[-1].key == "kernel", weights)
