from dataclasses import replace

import numpy as np
import pytest

from lcnn_jax import Dataset, TrainSettings, read_clip
from lcnn_jax.preprocessing.copies import fingerprint
from lcnn_jax.training.calibration_folds import plan_folds
from lcnn_jax.training.lessons import clip_lessons
from lcnn_jax.training.prepared import ClipRecord
from tests.helpers import toy_data

TOY = toy_data.dataset(train=range(8), test=())


def planned(examples, wanted=None, epochs=800, steps=48):
    dataset = Dataset("toy", tuple(sorted({each.label for each in examples})), tuple(examples))
    records = [
        ClipRecord(clip.content_hash(["depth"]), {"depth": fingerprint(clip, "depth")}, 1, 1)
        for clip in (each.read() for each in dataset)
    ]
    settings = TrainSettings(epochs=epochs, batch_size=16)
    return plan_folds(dataset, clip_lessons(dataset), records, settings, steps, wanted)


def test_no_subject_is_in_two_folds():
    plan = planned([replace(e, subjects=("0", "1")) if e.id == "down1" else e for e in TOY])
    assert plan.by_subject and np.bincount(plan.folds).tolist() == [4] * 4
    assert len(set(plan.folds[:4])) == 1 and (plan.folds[::2] == plan.folds[1::2]).all()


@pytest.mark.parametrize("subjects", [(), ("ann",)])
def test_without_two_subjects_copies_stay_together_and_classes_are_spread(subjects):
    copies = [
        replace(e, id=f"copy {e.id}", read=lambda e=e: read_clip(depth=e.read().depth[2:] / 1000))
        for e in TOY
    ]
    plan = planned([replace(each, subjects=subjects) for each in (*TOY, *copies)])
    assert not plan.by_subject and (plan.folds[:16] == plan.folds[16:]).all()
    assert np.bincount(plan.folds[:16:2]).tolist() == [2] * 4


def test_a_copy_under_another_subjects_name_is_held_out_with_its_original():
    original = TOY.examples[0]
    altered = read_clip(depth=original.read().depth[2:] / 1000)
    plan = planned([*TOY, replace(original, id="copy", read=lambda: altered, subjects=("new",))], 9)
    assert plan.by_subject and plan.folds[-1] == plan.folds[0] and plan.folds.max() == 7


def test_it_does_less_and_says_so(caplog):
    caplog.set_level("INFO", "lcnn_jax")
    assert planned(TOY.examples[:8]) is None and "Too few clips" in caplog.text
    assert planned(TOY, epochs=8000).folds.max() == 1 and "costly" in caplog.text
    assert planned(TOY, epochs=8000, wanted=5).folds.max() == 4
    plan = planned([*TOY, toy_data.example("rare", 0, subjects=("0",))])
    assert plan.is_scored.tolist() == [True] * 16 + [False] and "them out: rare" in caplog.text
