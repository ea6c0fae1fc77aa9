import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from data_builders.base import batches, beam_encoder
from data_builders.base.beam_encoder import BeamEncoder
from lcnn_jax.command.main import main
from lcnn_jax.data.dataset import Dataset, Example
from lcnn_jax.data.generated import generate_dataset
from lcnn_jax.data.sources import open_dataset
from lcnn_jax.data.store.building import build_dataset
from lcnn_jax.data.store.catalogue import builder_names, make_builder
from lcnn_jax.errors import DataError, SettingError
from tests.builders import trees
from tests.builders.trees import archive, build, depth_numbers, put, put_frames, utd_depth
from tests.helpers.recordings import colour_clip, cut_short, depth_clip, write_video


def ntu_clips(root, count):
    folder = root / "nturgb+d_depth_masked"
    for n in range(count):
        clip = folder / f"S001C001P{n % 3 + 1:03}R001A{n // 3 + 1:03}"
        put_frames(clip, "MDepth-{:08}.png", (n + 1, n + 2), 16)
    return folder


def utd_in_archives(root):
    for number, name in enumerate(("a1_s1_t1", "a2_s2_t1", "a3_s1_t1"), 1):
        utd_depth(root, name, number)
        write_video(put(root / "RGB" / f"{name}_color.avi", ""), colour_clip(6), "mjpeg")
    archive(root / "Depth", "gztar")
    archive(root / "RGB", "zip")


def five_sources(root):
    trees.cad120_video(root / "cad120", 1, "having_meal", "0000000001")
    trees.sbu_take(root / "sbu", "s01s02", "01", "001")
    archive(root / "sbu/s01s02", "zip")
    trees.hudaact_recording(root / "hudaact", "S1_C1_U1_B1")
    trees.oa_clip(root / "oa/oa1", "eating", "take")
    trees.oa_clip(root / "oa/oa2", "chatting", "take")
    trees.utkinect_recording(root / "utkinect", "s01_e01", (2, 4, 6))
    put(root / "utkinect/actionLabel.txt", "s01_e01\nwalk: 2 4\npush: 4 6\n")


def one_video(root):
    write_video(root / "0_1_4.avi", colour_clip(6), "mjpeg")


def one_depth_file(root):
    put(root / "a01_s01_e01_sdepth.bin", np.array([2, 8, 6, *range(96)], "<i4").tobytes())


def class_folders(root):
    trees.oa_clip(root, "wave", "first")
    np.save(root / "wave/second.npy", depth_clip())


SOURCES = {
    "manifest": class_folders,
    "merged": five_sources,
    "msr_action3d": one_depth_file,
    "ntu_rgbd": lambda root: ntu_clips(root, 131),  # Batches of two, and a shorter one.
    "ut_interaction": one_video,
    "utd_mhad": utd_in_archives,
}


def stored(name, data_dir):
    folder = Path(make_builder(name, data_dir).data_dir)
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert "clips.json" in files and any("array_record" in name for name in files)
    return files


@pytest.fixture
def beam_batches(monkeypatch):
    """The batches that Beam has encoded in this process."""
    encoded = []

    def encode(batch):
        encoded.append(batch)
        batches.encode_batch(batch)

    monkeypatch.setattr(beam_encoder, "encode_batch", encode)
    return encoded


@pytest.mark.parametrize("name", SOURCES)
def test_every_stored_byte_equals_the_plain_builds(name, source, tmp_path, beam_batches):
    SOURCES[name](source)
    plain = build(name, source, data_dir=tmp_path / "plain")
    assert not beam_batches

    assert build(name, source, data_dir=tmp_path / "beam", beam=True) == plain

    assert beam_batches
    assert stored(name, tmp_path / "beam") == stored(name, tmp_path / "plain")


def test_generated_clips_are_the_same_too(tmp_path, monkeypatch):
    small = generate_dataset(num_classes=2, num_subjects=2, takes=1)
    monkeypatch.setattr("data_builders.generated.generate_dataset", lambda: small)
    build_dataset("generated", data_dir=tmp_path / "plain")
    build_dataset("generated", data_dir=tmp_path / "beam", beam=True)
    assert stored("generated", tmp_path / "beam") == stored("generated", tmp_path / "plain")


def test_every_builder_is_compared():
    merged = make_builder("merged", None).SOURCE_NAMES
    assert {*SOURCES, *merged, "merged_partial", "generated"} == set(builder_names())


def test_the_command_builds_the_same_in_two_worker_processes(source, tmp_path, beam_batches):
    archive(ntu_clips(source, 12), "zip")
    build("ntu_rgbd", source, data_dir=tmp_path / "plain")

    arguments = ["build", "ntu_rgbd", "--source", str(source)]
    assert main([*arguments, "--beam-option", "direct_num_workers=2"]) == 0

    assert not beam_batches
    assert stored("ntu_rgbd", None) == stored("ntu_rgbd", tmp_path / "plain")


def test_every_corrupt_clip_is_named_and_the_old_build_stays(source, data_dir):
    utd_depth(source, "a1_s1_t1", 100)
    build("utd_mhad", source)
    before = stored("utd_mhad", None)
    for name in ("a1_s1_t2", "a9_s1_t1"):
        cut_short(utd_depth(source, name), 0.5)

    with pytest.raises(DataError, match=r"(?s)2 of its 3 .*a1_s1_t2_depth.mat.*a9_s1_t1_depth.mat"):
        build("utd_mhad", source, beam=True)

    assert stored("utd_mhad", None) == before
    assert not list(data_dir.glob("*/*building"))


@pytest.mark.parametrize(
    ("worker", "message"),
    [(lambda batch: 1 / 0, "FnApiRunner failed.*division"), (lambda batch: None, "is missing")],
)
def test_a_worker_that_fails_or_delivers_nothing_stops_the_build(
    source, monkeypatch, worker, message
):
    utd_depth(source, "a1_s1_t1", 100)
    build("utd_mhad", source)
    utd_depth(source, "a1_s1_t2", 200)
    monkeypatch.setattr(beam_encoder, "encode_batch", worker)

    with pytest.raises(DataError, match=f"(?s){message}"):
        build("utd_mhad", source, beam=True)

    assert [depth_numbers(example)[0] for example in open_dataset("utd_mhad")] == [100]


def test_a_build_is_reused_whichever_way_it_was_made(source, data_dir, beam_batches):
    file = utd_depth(source, "a1_s1_t1")
    build("utd_mhad", source)
    build("utd_mhad", source, beam=True)
    assert not beam_batches

    os.utime(file, (1, 1))
    build("utd_mhad", source, beam=True)
    index = data_dir / "utd_mhad/1.0.0/clips.json"
    os.utime(index, (1, 1))
    build("utd_mhad", source)
    assert (len(beam_batches), index.stat().st_mtime) == (1, 1)


def test_a_batch_is_small_and_may_be_encoded_twice(source, tmp_path):
    ntu_clips(source, 1)
    clip = make_builder("ntu_rgbd", None, sources={"": source}).listing(tmp_path)
    files = batches.save_batches(clip.subset(clip.examples * 10_000), tmp_path)
    assert [len(pickle.loads(file.read_bytes())) for file in files] == [128] * 78 + [16]
    assert len(pickle.dumps(clip.examples[0])) < 1500

    for _ in range(2):
        batches.encode_batch(files[-1])
    assert [type(outcome) for outcome in batches.take_outcomes(files[-1])] == [bytes] * 16


def test_a_reader_that_cannot_be_sent_is_explained(tmp_path):
    dataset = Dataset("mine", ("a",), (Example("1", "a", lambda: None),))
    with pytest.raises(DataError, match=r"mine cannot be sent.*picklable"):
        batches.save_batches(dataset, tmp_path)


@pytest.mark.parametrize("runner", [None, "DirectRunner", "direct", "FnApiRunner"])
def test_the_local_runner_is_never_the_one_that_downloads(runner):
    assert type(BeamEncoder([f"runner={runner}"] if runner else []).runner) is FnApiRunner


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("direct_num_worker=2", "no option direct_num_worker"),
        ("direct_num_workers=many", "Beam refuses one of the options"),
        ("runner=Nothing", "cannot use runner=Nothing"),
    ],
)
def test_a_mistaken_option_is_explained(source, option, message):
    with pytest.raises(SettingError, match=message):
        build("utd_mhad", source, beam_options=[option])


def test_without_the_extra_it_says_how_to_install_it(source, monkeypatch):
    monkeypatch.setitem(sys.modules, "apache_beam", None)
    with pytest.raises(SettingError, match=r"pip install '\.\[beam\]'"):
        build("utd_mhad", source, beam=True)


def test_a_plain_build_does_not_import_beam(source):
    utd_depth(source, "a1_s1_t1")
    script = (
        "import sys; from lcnn_jax.command.main import main;"
        "print(main(sys.argv[1:]), 'apache_beam' in sys.modules)"
    )
    command = [sys.executable, "-c", script, "build", "utd_mhad", "--source", source]
    assert subprocess.check_output(command).split()[-2:] == [b"0", b"False"]
