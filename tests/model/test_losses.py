"""The losses, against known answers, the paper's gradients and numerical ones."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

from lcnn_jax import losses
from tests.helpers.float64 import in_float64

LAMBDA, ETA = 3.0, 0.7
BALANCE = {"hinge_weight": LAMBDA, "radius_weight": ETA}
COUNT, SIZE, CLASSES = 6, 4, 3
LABELS = np.array([0, 2, 1, 1, 0, 2])

LOSSES = {
    "softmax": lambda weights, features, scores, labels: losses.softmax(scores, labels).mean(),
    "svm": lambda weights, features, *rest: losses.svm(weights, *rest, hinge_weight=LAMBDA),
    "L3": partial(losses.radius_margin, **BALANCE),
    "L2": partial(losses.radius_margin_l2, **BALANCE, alpha=0.3),
}


@pytest.fixture
def problem():
    """A classifier's weights and bias, and features; some hinges are active and some are not."""
    random = np.random.default_rng(0)
    shapes = ((SIZE, CLASSES), (CLASSES,), (COUNT, SIZE))
    weights, bias, features = (np.float32(random.normal(size=shape)) for shape in shapes)
    assert 0.2 < (slacks(weights, bias, features)[1] > 0).mean() < 0.8
    return weights, bias, features


def on_classifier(loss, labels=LABELS):
    return jax.jit(lambda w, b, features: loss(w, features, features @ w + b, labels))


def slacks(weights, bias, features):
    """The paper's y, one column for each class, and max(0, 1 - (w phi + b) y)."""
    y = np.where(LABELS[:, None] == np.arange(CLASSES), 1, -1)
    return y, np.maximum(0, 1 - (features @ weights + bias) * y)


def squared_distances(features):
    return np.array([[np.sum((a - b) ** 2) for a in features] for b in features], np.float64)


def margin_terms(weights, bias, features):
    return np.sum(weights**2) / 2 + LAMBDA * np.sum(slacks(weights, bias, features)[1] ** 2)


def as_printed(loss, **options):
    """The library averages over the batch where the paper sums."""
    return on_classifier(partial(loss, hinge_weight=COUNT * LAMBDA, **options))


def test_softmax_known_answers():
    scores = jnp.array([[0, 0, 0], np.log([1, 2, 5]), [1e4, 0, -1e4], [1e4, 0, -1e4]])
    found = losses.softmax(scores, jnp.array([1, 2, 0, 1]))
    np.testing.assert_allclose(found, [np.log(3), np.log(8 / 5), 0, 1e4], rtol=1e-6)


def test_squared_hinge_known_answers():
    scores = jnp.array([[1, -1, -3], [0, 0, 0], [0.5, 2, -1], [0.5, 2, -1]])
    found = losses.squared_hinge(scores, jnp.array([0, 1, 0, 2]))
    np.testing.assert_allclose(found, [0, 3, 0.25 + 9, 2.25 + 9 + 4])


def test_radius_known_answers():
    features = jnp.array([[0.0, 0.0], [3.0, 4.0]])
    assert losses.centred_radius(features) == pytest.approx(12.5)
    assert losses.centred_radius(features, jnp.zeros(2)) == pytest.approx(25)
    assert losses.pairwise_radius(features, 0.0) == pytest.approx(12.5)
    assert losses.pairwise_radius(features, np.log(3) / 25) == pytest.approx(25 * 3 / 4)


@pytest.mark.parametrize("loss", [losses.softmax, losses.squared_hinge])
def test_a_label_outside_the_classes_spoils_its_own_loss_only(loss):
    found = loss(jnp.zeros((3, 2)), jnp.array([-1, 1, 2]))
    assert np.isnan(found).tolist() == [True, False, True]


@pytest.mark.parametrize("loss", [losses.softmax, losses.squared_hinge])
@pytest.mark.parametrize("shape", [(3, 1), (1,), (3, 3)])
def test_labels_that_would_broadcast_are_refused(loss, shape):
    with pytest.raises(ValueError, match="do not fit"):
        loss(jnp.zeros((3, 3)), jnp.zeros(shape, int))


def test_l3_is_equation_7(problem):
    features = problem[2]
    expected = margin_terms(*problem) + 2 * ETA * np.sum((features - features.mean(axis=0)) ** 2)
    found = as_printed(losses.radius_margin, radius_weight=COUNT * ETA)(*problem)
    assert found == pytest.approx(expected, rel=1e-5)


def test_l2_is_equations_5_and_6(problem):
    distances = squared_distances(problem[2])
    kappa = np.exp(0.3 * distances) / np.exp(0.3 * distances).sum()
    expected = margin_terms(*problem) + ETA * np.sum(kappa * distances)
    found = as_printed(losses.radius_margin_l2, radius_weight=ETA, alpha=0.3)(*problem)
    assert found == pytest.approx(expected, rel=1e-5)


def test_l2_tends_to_equation_4_without_overflow(problem):
    expected = margin_terms(*problem) + squared_distances(problem[2]).max()
    loss = as_printed(losses.radius_margin_l2, radius_weight=1.0, alpha=1e4)
    found, gradient = jax.value_and_grad(loss, argnums=2)(*problem)
    assert found == pytest.approx(expected, rel=1e-5)
    assert np.isfinite(gradient).all()


def test_l2_is_l3_at_alpha_zero(problem):
    l2, l3 = (
        jax.value_and_grad(on_classifier(loss), argnums=2)(*problem)
        for loss in (partial(losses.radius_margin_l2, **BALANCE, alpha=0.0), LOSSES["L3"])
    )
    np.testing.assert_allclose(l2[0], l3[0], rtol=1e-6)
    np.testing.assert_allclose(l2[1], l3[1], atol=1e-5)


@pytest.mark.parametrize("centre", [None, np.float32([0.5, -1, 0, 2])], ids=["batch", "given"])
def test_l3s_gradients_are_equations_13_to_15(problem, centre):
    weights, _, features = problem
    y, slack = slacks(*problem)
    mean = features.mean(axis=0) if centre is None else centre
    loss = as_printed(losses.radius_margin, radius_weight=COUNT * ETA, centre=centre)

    by_weights, by_bias, by_features = jax.grad(loss, argnums=(0, 1, 2))(*problem)

    # The paper's Eq. 13 lacks this factor 2, which Eq. 14 and Eq. 15 have.
    equation_13 = weights - 2 * LAMBDA * features.T @ (y * slack)
    equation_14 = -2 * LAMBDA * (y * slack).sum(axis=0)
    equation_15 = 4 * ETA * (features - mean) - 2 * LAMBDA * (y * slack) @ weights.T
    np.testing.assert_allclose(by_weights, equation_13, atol=1e-4)
    np.testing.assert_allclose(by_bias, equation_14, atol=1e-4)
    np.testing.assert_allclose(by_features, equation_15, atol=1e-4)


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
class TestEveryLoss:
    def test_gradients_agree_with_finite_differences(self, loss, problem):
        with in_float64():
            check_grads(on_classifier(loss), jax.tree.map(np.float64, problem), 1, modes=["rev"])

    def test_duplicating_the_batch_changes_nothing(self, loss, problem):
        weights, bias, features = problem
        tripled = on_classifier(loss, np.tile(LABELS, 3))(weights, bias, np.tile(features, (3, 1)))
        np.testing.assert_allclose(tripled, on_classifier(loss)(*problem), rtol=1e-5)

    def test_a_batch_of_one_has_a_finite_gradient(self, loss, problem):
        weights, bias, features = problem
        gradient = jax.grad(on_classifier(loss, LABELS[:1]), argnums=2)(weights, bias, features[:1])
        assert np.isfinite(gradient).all()
