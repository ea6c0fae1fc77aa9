from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lcnn_jax
from lcnn_jax.errors import SettingError
from lcnn_jax.model.results import Batch
from lcnn_jax.settings import TrainSettings
from lcnn_jax.training.arrays import LabelledArrays
from lcnn_jax.training.fit import epoch_batches, fit, is_finished, run_epoch, search_all
from lcnn_jax.training.prepared import prepared_clips
from lcnn_jax.training.step import _one_cycle, initial_state, objective, train_step
from lcnn_jax.training.transfer import transfer
from tests.helpers import toy_data
from tests.helpers.model_cases import MeanFrame

KEY = jax.random.key(0)
CONFIG = lcnn_jax.ModelConfig.paper(
    2,
    channels=("depth",),
    subnetwork=MeanFrame(),
    dropout=0.0,
    segment_lengths=(1, 4),
    **toy_data.TINY,
)


@pytest.fixture(scope="module")
def params():
    return lcnn_jax.init(KEY, CONFIG)


@pytest.fixture(scope="module")
def clips(params, tmp_path_factory):
    data = toy_data.dataset(train=range(5), test=[])
    with prepared_clips(data, params, CONFIG, tmp_path_factory.mktemp("prepared")) as prepared:
        yield prepared[0]


def all_scores(params, clips):
    return np.asarray(lcnn_jax.score_segmentations(params, clips.inputs[range(len(clips))], CONFIG))


def test_the_latent_step_takes_the_true_class_best_segmentation(params, clips):
    params = jax.tree.map(lambda w: np.random.default_rng(0).normal(0, 0.1, w.shape), params)
    scores, rows = all_scores(params, clips), np.arange(len(clips))
    own, rival = (scores[rows, :, labels].argmax(1) for labels in (clips.labels, 1 - clips.labels))
    assert (own != rival).any()
    expected = lcnn_jax.segmentations(CONFIG)[own]
    np.testing.assert_array_equal(search_all(params, clips, CONFIG, 4).boundaries, expected)


def test_an_epoch_of_one_batch_has_the_loss_of_equation_7(params, clips):
    settings = TrainSettings(epochs=1, batch_size=len(clips), hinge_weight=3.0, radius_weight=0.5)
    _, metrics = run_epoch(initial_state(params, settings), 1, clips, CONFIG, settings)

    features = np.float64(search_all(params, clips, CONFIG, 4).features)
    classifier = params["params"]["classifier"]
    margins = (features @ classifier["kernel"] + classifier["bias"]) * (
        2 * np.eye(2)[clips.labels] - 1
    )
    spread = np.square(features - features.mean(axis=0)).sum(axis=1)
    hinge = np.square(np.maximum(0, 1 - margins)).sum(axis=1)
    total = np.square(classifier["kernel"]).sum() / 2 + 0.5 * 2 * spread.mean() + 3 * hinge.mean()
    assert metrics["loss"] == pytest.approx(total / 3, rel=1e-4)
    assert metrics["radius"] == pytest.approx(np.sqrt(spread.max()), rel=1e-4)


def test_per_class_lets_every_class_take_its_own_best_segmentation(params, clips):
    settings = TrainSettings(objective="per_class", loss="softmax", temperature=1e-5)
    batch = Batch(clips.inputs[range(len(clips))], clips.labels)
    loss, _ = objective(params, batch, KEY, 0, CONFIG, settings)
    best = all_scores(params, clips).max(axis=1)
    expected = np.log(np.exp(best).sum(axis=1)) - best[np.arange(len(clips)), clips.labels]
    assert loss == pytest.approx(expected.mean(), abs=1e-4)


def test_the_core_learns_from_arrays_in_memory(params, clips):
    arrays = LabelledArrays(clips.inputs[range(len(clips))], clips.labels)
    settings = TrainSettings(epochs=4, batch_size=len(clips), schedule="constant")
    *_, (_, history) = fit(initial_state(params, settings), arrays, CONFIG, settings)
    assert [each["epoch"] for each in history] == [1, 2, 3, 4]
    assert history[-1]["loss"] < history[0]["loss"]


def test_the_classifier_and_the_network_have_their_own_rates(params, clips):
    settings = TrainSettings(network_rate=0.5, classifier_rate=0.125, schedule="constant")
    batch = Batch(clips.inputs[range(4)], clips.labels[:4])
    gradients = jax.grad(lambda p: objective(p, batch, KEY, 0, CONFIG, settings)[0])(params)[
        "params"
    ]
    state, _ = train_step(initial_state(params, settings), batch, KEY, CONFIG, settings, 1)
    for layer, rate in (("classifier", 0.125), ("fully_connected", 0.5)):
        moved = params["params"][layer]["kernel"] - state.params["params"][layer]["kernel"]
        assert np.abs(moved).max() > 1e-3
        np.testing.assert_allclose(moved, rate * gradients[layer]["kernel"], atol=1e-6)


@pytest.mark.parametrize("total", [1, 6, 7, 800])
def test_the_rate_warms_up_for_a_seventh_and_falls_along_a_cosine(total):
    steps, warm = np.arange(total), total // 7
    rising, falling = 0.04 + 0.96 * steps / max(warm, 1), (steps - warm) / (total - warm)
    expected = np.where(steps < warm, rising, (1 + np.cos(np.pi * falling)) / 2)
    np.testing.assert_allclose(
        jax.jit(_one_cycle, static_argnums=0)(1, total, steps), expected, atol=1e-6
    )


@given(st.lists(st.integers(0, 3), min_size=1, max_size=40), st.integers(1, 9))
def test_an_epoch_visits_every_clip(labels, batch_size):
    settings = TrainSettings(batch_size=batch_size).for_clips(len(labels))
    batches = epoch_batches(np.array(labels), 1, settings)
    assert set(batches.ravel()) == set(range(len(labels)))
    assert batches.size < len(labels) + batch_size


def test_balancing_draws_rare_classes_as_often_as_common_ones():
    labels = np.repeat([0, 1, 2], [50, 8, 2])
    settings = TrainSettings(batch_size=6, balance_classes=True)
    drawn = np.stack([epoch_batches(labels, epoch, settings) for epoch in range(1, 21)])
    assert np.bincount(labels[drawn[0].ravel()]).tolist() == [20, 20, 20]
    assert len(np.unique(drawn)) == len(labels)


def test_open_epochs_scale_with_the_clips():
    epochs = [TrainSettings(epochs=None).for_clips(n).epochs for n in (20, 400, 4000, 100_000)]
    assert epochs == sorted(epochs, reverse=True)
    assert epochs[0] > epochs[1] > epochs[-1] >= 10


@pytest.mark.parametrize(
    ("losses", "finished"),
    [
        ([3, 2, 2], False),
        ([3, 2, 2, 2.5], True),
        ([3, 2, 2.5, 1.9], False),
        ([5, 4, 3, 2, 1], True),
    ],
)
def test_training_ends_at_convergence_or_the_limit(losses, finished):
    history = [{"loss": loss} for loss in losses]
    assert is_finished(history, TrainSettings(epochs=5, patience=2)) == finished


@pytest.mark.parametrize(
    "changes", [{"epoch": 3}, {"loss": "hinge"}, {"network_rate": 0}, {"seed": -1}, {"preset": "x"}]
)
def test_a_wrong_setting_is_named_before_anything_is_written(changes, tmp_path):
    with pytest.raises(SettingError, match=next(iter(changes))):
        lcnn_jax.train(toy_data.dataset(), tmp_path / "run", **changes)
    assert not (tmp_path / "run").exists()


def test_init_copies_grey_kernels_to_depth_and_draws_a_new_top():
    old = lcnn_jax.ModelConfig.paper(5, channels=("grey",), **toy_data.TINY)
    new = replace(old, num_classes=2, channels=("grey", "depth"))
    trained, fresh = lcnn_jax.init(KEY, old), lcnn_jax.init(jax.random.key(1), new)
    started, trained = transfer(trained, old, fresh, new)["params"], trained["params"]
    for plane in range(2):
        np.testing.assert_array_equal(
            started["subnetwork"]["conv1"]["kernel"][..., plane, :],
            trained["subnetwork"]["conv1"]["kernel"][..., 0, :],
        )
    assert started["subnetwork"]["conv3"] is trained["subnetwork"]["conv3"]
    assert started["fully_connected"] is fresh["params"]["fully_connected"]
    with pytest.raises(SettingError, match="2 parts"):
        one_part = replace(new, num_parts=1)
        transfer({"params": trained}, old, lcnn_jax.init(KEY, one_part), one_part)


def test_fine_tuning_starts_from_the_run_and_remembers_its_clips(toy_run, tmp_path):
    data = toy_data.dataset(train=range(20, 26), test=[0], labels=("across", "down"))
    barely = {"network_rate": 1e-9, "epochs": 1, "seed": 1}
    tuned = lcnn_jax.train(data, tmp_path, init=toy_run, **toy_data.SMALL | barely)
    weights = (each.params["params"]["subnetwork"] for each in (tuned, lcnn_jax.load(toy_run)))
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-6), *weights)
    assert tuned.classes == ("across", "down")
    assert lcnn_jax.evaluate(tuned, data).training_clips_left_out == 1  # "down0"
