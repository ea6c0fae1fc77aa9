import os
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tensorflow_datasets as tfds

from data_builders.base import builder
from data_builders.utd_mhad import UtdMhad
from lcnn_jax.data.sources import open_dataset
from lcnn_jax.data.store.building import build_dataset
from lcnn_jax.errors import DataError
from tests.builders.trees import archive, build, depth_numbers, put, utd_depth
from tests.helpers.recordings import cut_short

# Dies with no chance to clean up, after setting the old build aside or in the middle of a clip.
KILLED_BUILD = """
import os, pathlib, signal, sys
import data_builders.utd_mhad
from lcnn_jax.data.store.building import build_dataset

def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)

if sys.argv[2] == "reading":
    data_builders.utd_mhad._read = die
else:
    rename = pathlib.Path.rename
    pathlib.Path.rename = lambda old, new: die(rename(old, new))
build_dataset("utd_mhad", [sys.argv[1]])
"""


@pytest.fixture
def writes(monkeypatch):
    """The datasets that have been written."""
    written, write = [], builder.write_records
    monkeypatch.setattr(builder, "write_records", lambda *a: (written.append(a[0]), write(*a)))
    return written


def values(dataset):
    return [depth_numbers(example)[0] for example in dataset]


def test_only_a_change_to_the_source_or_the_reduction_rebuilds(source, writes, monkeypatch):
    file = utd_depth(source, "a1_s1_t1", 100)
    build("utd_mhad", source)
    put(source / "notes.txt", "unrelated")
    assert values(build("utd_mhad", source)) == values(build_dataset("utd_mhad")) == [100]
    assert len(writes) == 1

    utd_depth(source, "a1_s1_t1", 200)
    os.utime(file, (1, 1))
    assert values(build("utd_mhad", source)) == [200]
    utd_depth(source, "a2_s1_t1", 300)
    assert build("utd_mhad", source).classes == ("swipe-left", "swipe-right")
    file.unlink()
    assert values(build("utd_mhad", source)) == [300]
    monkeypatch.setattr(builder, "PREPROCESSING_VERSION", 50)
    build("utd_mhad", source)
    assert len(writes) == 5


def test_every_unreadable_clip_is_named_and_the_old_build_stays(source, data_dir):
    utd_depth(source, "a1_s1_t1", 100)
    build("utd_mhad", source)
    for name in ("a1_s1_t2", "a9_s1_t1"):
        cut_short(utd_depth(source, name), 0.5)

    with pytest.raises(DataError, match=r"(?s)2 of its 3 .*a1_s1_t2_depth.mat.*a9_s1_t1_depth.mat"):
        build("utd_mhad", source)

    assert values(open_dataset("utd_mhad")) == [100]
    assert not list(data_dir.glob("*/*building"))


@pytest.mark.parametrize("moment", ["reading", "replacing"])
def test_a_killed_build_loses_nothing_and_leaves_nothing(source, data_dir, moment):
    utd_depth(source, "a1_s1_t1", 100)
    build("utd_mhad", source)
    added = utd_depth(source, "a1_s1_t2", 200)

    killed = subprocess.run([sys.executable, "-c", KILLED_BUILD, source, moment], check=False)

    assert killed.returncode == -9
    assert values(open_dataset("utd_mhad")) == [100]
    os.utime(added, (1, 1))
    assert values(build("utd_mhad", source)) == [100, 200]
    assert not list(data_dir.glob("*/*building"))


def test_builds_at_the_same_time_do_the_work_once(source, writes):
    for take in range(1, 5):
        utd_depth(source, f"a1_s1_t{take}", take)
    with ThreadPoolExecutor(3) as pool:
        datasets = list(pool.map(build, ["utd_mhad"] * 3, [source] * 3))
    assert [values(dataset) for dataset in datasets] == [[1, 2, 3, 4]] * 3
    assert len(writes) == 1


@pytest.mark.parametrize("packing", ["zip", "gztar"])
def test_an_archive_may_be_the_source_or_lie_beside_its_files(source, packing):
    utd_depth(source, "a1_s1_t1", 100)
    utd_depth(source, "a1_s1_t2", 100)
    packed = Path(archive(source / "Depth", packing))
    assert values(build("utd_mhad", packed)) == [100, 100]
    utd_depth(source, "a1_s1_t2", 200)
    assert values(build("utd_mhad", source)) == [100, 200]
    cut_short(packed, 0.5)
    with pytest.raises(DataError, match=f"{packed.name}: is damaged"):
        build("utd_mhad", source)


def test_two_unpacked_copies_are_refused(source):
    utd_depth(source / "old", "a1_s1_t1")
    utd_depth(source / "new", "a1_s1_t1")
    with pytest.raises(DataError, match="two copies"):
        build("utd_mhad", source)


def test_a_tar_cannot_write_outside_its_folder(source, tmp_path):
    with tarfile.open(source / "Depth.tar", "w") as tar:
        tar.add(utd_depth(tmp_path, "a1_s1_t1"), "../a1_s1_t1_depth.mat")
    with pytest.raises(DataError, match="leads outside"):
        build("utd_mhad", source)


def test_a_link_to_a_parent_folder_ends_the_search(source):
    utd_depth(source, "a1_s1_t1")
    (source / "Depth/up").symlink_to(source)
    assert len(build("utd_mhad", source)) == 1


def test_tfds_builds_from_its_manual_folder(source, data_dir):
    utd_depth(data_dir / "downloads/manual/utd_mhad", "a1_s1_t1")
    assert len(tfds.data_source("utd_mhad", split="train", data_dir=data_dir)) == 1

    utd_depth(source, "a3_s2_t1")
    utd = UtdMhad()
    utd.download_and_prepare(download_config=tfds.download.DownloadConfig(manual_dir=source))
    assert list(utd.info.splits) == ["test"]
    assert utd.info.features["label"].names == ["wave"]
    assert "Kehtarnavaz" in utd.info.citation
