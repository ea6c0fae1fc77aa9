import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import tensorflow_datasets as tfds

from data_builders.base.builder import ClipBuilder
from lcnn_jax.data.dataset import Dataset, Example
from lcnn_jax.errors import DataError
from lcnn_jax.reading.clip import Clip
from tests.helpers.recordings import assert_same_clip, colour_clip, cut_short, depth_clip


class InMemory(ClipBuilder):
    """Stores the dataset that it is given."""

    NEEDS_SOURCE = False

    def stamps(self):
        return [repr(self.dataset)]

    def listing(self, scratch):
        return self.dataset


def store(data_dir, examples):
    builder = InMemory(data_dir=data_dir)
    builder.dataset = Dataset("in_memory", ("z", "ä b", "unused"), tuple(examples), generated=True)
    return builder.build()


def depth_only(seed, frames=6):
    return Clip(None, depth_clip(frames, seed=seed), np.arange(frames), frames)


def numbered(count):
    splits = ("test", "train", "validation")
    return [
        Example(str(n), "z", lambda n=n: depth_only(n), split=splits[n % 3]) for n in range(count)
    ]


POSITIONS = np.array([0, 2, 5, 7, 9, 2**33])
TIMES = 1_700_000_000.123 + np.arange(6) / 3


@pytest.mark.parametrize(
    "clip",
    [
        Clip(colour_clip(), depth_clip(height=5, width=7), POSITIONS, 2**34, TIMES, 1 / 3, "naïve"),
        Clip(colour_clip(), None, POSITIONS, 10),
        Clip(None, depth_clip().astype(np.float32) / 7, POSITIONS, 10),
        Clip(None, np.full((1, 1, 1), 65535, np.uint16), np.array([0]), 1, np.zeros(1), 0.1),
    ],
)
def test_a_clip_and_its_labels_come_back_exactly(tmp_path, clip):
    example = Example("a/é", "ä b", lambda: clip, ("Zoë", "2"), fold=3, boundaries=(4, 8))

    dataset = store(tmp_path, [example])

    assert dataset == Dataset("in_memory", ("z", "ä b", "unused"), (example,), generated=True)
    stored = dataset.examples[0].read()
    assert_same_clip(stored, clip)
    np.testing.assert_array_equal(stored.times, clip.times, strict=True)
    assert (stored.duration, stored.name) == (clip.duration, clip.name)


def test_order_is_kept_across_splits_and_threads(tmp_path):
    examples = numbered(30)
    dataset = store(tmp_path, examples)
    assert dataset.examples == tuple(examples)
    with ThreadPoolExecutor(8) as pool:
        clips = list(pool.map(lambda example: example.read(), dataset.examples * 5))
    for number, clip in enumerate(clips):
        assert_same_clip(clip, depth_only(number % 30))


def test_tfds_reads_and_slices_a_build(tmp_path):
    store(tmp_path, numbered(12))
    half = tfds.data_source("in_memory", split="train[50%:]", data_dir=tmp_path)
    assert [row["id"] for row in half] == [b"7", b"10"]
    np.testing.assert_array_equal(half[0]["depth"], depth_only(7).depth, strict=True)
    bare = tfds.builder_from_directory(tmp_path / "in_memory/1.0.0")
    assert bare.info.features["label"].names == ["z", "ä b", "unused"]
    assert len(bare.as_data_source("validation")) == 4


def test_memory_does_not_grow_with_the_dataset(tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1}, raising=False)
    clip = depth_only(0, frames=300)
    store(tmp_path, numbered(1))
    tracemalloc.start()
    for example in store(tmp_path, [Example(str(n), "z", lambda: clip) for n in range(200)]):
        example.read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * clip.depth.nbytes


def test_an_open_dataset_keeps_its_clips_through_a_rebuild(tmp_path):
    before = store(tmp_path, numbered(3))
    store(tmp_path, [replace(e, id="new" + e.id, read=lambda: depth_only(9)) for e in numbered(3)])
    assert_same_clip(before.examples[1].read(), depth_only(1))


def test_repeated_ids_are_refused(tmp_path):
    with pytest.raises(DataError, match="more than one clip is called 0"):
        store(tmp_path, numbered(1) * 2)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    store(tmp_path, numbered(1))
    index = tmp_path / "in_memory/1.0.0/clips.json"
    index.write_text(json.dumps({"format_version": 2}))
    with pytest.raises(DataError, match=r"format 2.*upgrade lcnn-jax"):
        InMemory(data_dir=tmp_path).open()
    index.parent.rename(tmp_path / "in_memory/3.0.0")
    with pytest.raises(DataError, match=r"format 3.*upgrade lcnn-jax"):
        InMemory(data_dir=tmp_path).open()


@pytest.mark.parametrize("file", ["clips.json", "dataset_info.json", "*array_record*"])
def test_a_damaged_build_is_named(tmp_path, file):
    store(tmp_path, numbered(1))
    cut_short(next(tmp_path.glob(f"in_memory/1.0.0/{file}")), 0.4)
    with pytest.raises(DataError, match=r"1\.0\.0.* is damaged"):
        InMemory(data_dir=tmp_path).open()


def test_a_changed_byte_in_a_record_is_noticed(tmp_path):
    store(tmp_path, numbered(1))
    records = next(tmp_path.glob("in_memory/1.0.0/*array_record*"))
    content = bytearray(records.read_bytes())
    content[2000] ^= 1
    records.write_bytes(content)
    with pytest.raises(DataError, match="is damaged"):
        InMemory(data_dir=tmp_path).open().examples[0].read()
