"""The dynamic program against a plain enumeration of every path."""

import itertools

import jax
import numpy as np
import pytest
from scipy.special import logsumexp

from lcnn_jax.decoding import best_path, soft_maximum
from lcnn_jax.errors import SettingError
from tests.helpers.float64 import in_float64


def all_paths(steps, optional):
    needed = {state for state, may_skip in enumerate(optional) if not may_skip}
    rising = itertools.combinations_with_replacement(range(len(optional)), steps)
    return np.array([path for path in rising if needed <= set(path)]).reshape(-1, steps)


def enumerated(table, optional):
    """The best path and its score, the soft maximum, and each state's probability at each step."""
    paths = all_paths(len(table), optional)
    scores = table[np.arange(len(table)), paths].sum(axis=1)
    total = logsumexp(scores)
    visits = paths[..., None] == np.arange(len(optional))
    gradient = np.tensordot(np.exp(scores - total), visits, 1)
    return paths[scores.argmax()], scores.max(), total, gradient


@pytest.mark.parametrize("marks", ["-", "---", "?-", "-?", "-?-", "?--?-?", "?-?-?"])
def test_it_agrees_with_enumeration(marks):
    optional = [mark == "?" for mark in marks]
    random = np.random.default_rng(list(marks.encode()))
    tables = random.normal(0, 1, (24, 7, len(marks))) * random.choice([0.1, 3, 200], (24, 1, 1))
    tables[::3, 2, 0] = -np.inf if len(marks) > 3 else -50
    lengths = random.integers(max(3, marks.count("-")), 8, len(tables))
    lengths[1::3] = marks.count("-")
    how = {"lengths": lengths, "optional": optional}
    padded = np.where(np.arange(7)[:, None] < lengths[:, None, None], tables, np.nan)

    with in_float64():
        best = jax.device_get(best_path(padded, **how))
        totals = np.asarray(soft_maximum(padded, **how))
        gradients = np.asarray(jax.grad(lambda each: soft_maximum(each, **how).sum())(padded))

    for row, length in enumerate(lengths):
        path, score, total, gradient = enumerated(tables[row, :length], optional)
        assert best.states[row].tolist() == [*path, *[-1] * (7 - length)]
        np.testing.assert_allclose([best.score[row], totals[row]], [score, total], atol=1e-10)
        np.testing.assert_allclose(gradients[row, :length], gradient, atol=1e-10)
        assert not gradients[row, length:].any()


def test_without_a_path_the_score_is_minus_infinity():
    too_short, blocked = np.zeros((2, 3)), np.array([[0, 0], [-np.inf, -np.inf], [0, 0]])
    for table in (too_short, blocked):
        assert soft_maximum(table) == best_path(table).score == -np.inf
        assert np.isfinite(jax.grad(soft_maximum)(table)).all()


def test_a_hundred_thousand_steps_keep_their_precision():
    steps, states = 100_000, 9
    truth = np.arange(steps) * states // steps
    table = np.random.default_rng(0).normal(-30, 1, (steps, states)).astype(np.float32)
    table[np.arange(steps), truth] += 20

    forward = np.r_[table[0, 0], np.full(states - 1, -np.inf)].astype(np.float64)
    for row in table[1:]:
        forward = np.logaddexp(forward, np.r_[-np.inf, forward[:-1]]) + row

    total, gradient = jax.value_and_grad(soft_maximum)(table)
    np.testing.assert_allclose(total, forward[-1], rtol=1e-5)
    np.testing.assert_allclose(gradient.sum(axis=1), 1, atol=1e-2)
    np.testing.assert_array_equal(gradient.argmax(axis=1), truth)
    np.testing.assert_array_equal(best_path(table).states, truth)


def test_leading_axes_are_a_batch_as_under_vmap():
    tables = np.random.default_rng(1).normal(size=(2, 3, 6, 4)).astype(np.float32)
    lengths = np.array([[4], [6]])
    together = jax.jit(best_path)(tables, lengths=lengths)
    mapped = jax.vmap(lambda rows, length: best_path(rows, lengths=length))(tables, lengths)
    jax.tree.map(np.testing.assert_allclose, together, mapped)
    assert together.states.shape == (2, 3, 6)


@pytest.mark.parametrize("optional", [[True, True, False], [False], [False] * 4])
def test_impossible_marks_are_refused(optional):
    with pytest.raises(SettingError, match="each of the 3 states"):
        soft_maximum(np.zeros((5, 3)), optional=optional)
