import os

import numpy as np
import pytest

from lcnn_jax import SettingError
from lcnn_jax.support.feature_cache import remembered


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LCNN_CACHE_DIR", str(tmp_path))
    return tmp_path / "features"


def is_encoded(values, name="double"):
    calls = []
    (found,) = remembered(name, lambda each: calls.append(1) or [2 * each], values)
    np.testing.assert_array_equal(found, 2 * values)
    return bool(calls)


def test_entries_go_by_the_encoder_the_values_their_shape_and_their_type(folder):
    zeros = np.zeros(4, np.int32)
    assert is_encoded(zeros) and not is_encoded(zeros.copy())
    assert is_encoded(zeros, "another") and is_encoded(zeros + 1)
    assert is_encoded(zeros.reshape(2, 2)) and is_encoded(zeros.view(np.float32))


def test_no_damage_gives_a_wrong_result(folder):
    values = np.arange(5.0)
    is_encoded(values)
    (entry,) = folder.iterdir()
    whole = entry.read_bytes()
    for at in range(len(whole)):
        entry.write_bytes(whole[:at])
        assert is_encoded(values)
        entry.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        is_encoded(values)


def test_the_longest_unused_go_first(folder, monkeypatch):
    monkeypatch.setenv("LCNN_CACHE_GB", "0.0001")
    for number in range(40):
        for entry in folder.glob("*"):
            os.utime(entry, (0, entry.stat().st_mtime - 1))
        assert is_encoded(np.zeros(1000)) == (number == 0)
        is_encoded(np.full(1000, number + 1.0))
        assert sum(each.stat().st_size for each in folder.iterdir()) <= 100_000
    assert is_encoded(np.full(1000, 1.0)) and not is_encoded(np.full(1000, 39.0))


def test_it_can_be_switched_off_and_may_be_unwritable(folder, monkeypatch):
    monkeypatch.setenv("LCNN_CACHE_GB", "0")
    assert is_encoded(np.ones(1)) and not folder.exists()
    monkeypatch.setenv("LCNN_CACHE_GB", "lots")
    with pytest.raises(SettingError, match="LCNN_CACHE_GB"):
        is_encoded(np.ones(1))
    monkeypatch.delenv("LCNN_CACHE_GB")
    folder.touch()
    assert is_encoded(np.ones(1)) and is_encoded(np.ones(1))
