import numpy as np
from scipy.io import savemat

from experiments import skeletons
from lcnn_jax import read_clip
from tests.helpers.toy_joints import gesture


def test_odd_subjects_train_whether_in_one_archive_or_in_matlab_files(tmp_path):

    clips = {f"a{a}_s{s}_t1": gesture("down", s + a) for a in (1, 27) for s in (1, 2)}
    np.savez(tmp_path / "all.npz", **clips)
    for name, joints in clips.items():
        savemat(tmp_path / f"{name}_skeleton.mat", {"d_skel": joints.transpose(1, 2, 0)})
    for source in (tmp_path / "all.npz", tmp_path):
        dataset = skeletons.open_skeletons(source)
        assert [each.split for each in dataset] == ["train", "test"] * 2
        assert [each.label for each in dataset][::2] == [dataset.classes[0], dataset.classes[26]]
        for example, joints in zip(dataset, clips.values(), strict=True):
            np.testing.assert_array_equal(example.read().features, joints)


def test_idle_time_is_twice_the_clip_at_each_end():
    joints = gesture("down", 0, frames=40)
    longer = skeletons.with_idle_time(read_clip(features=joints)).features
    np.testing.assert_array_equal(longer[80:-80], joints)
    assert np.abs(longer[:80] - joints[0]).max() < np.abs(joints - joints[0]).max() / 3
