"""A manifest's rows are cut from their files, in every command."""

import json
from datetime import time, timedelta

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lcnn_jax
from lcnn_jax import open_dataset, read_clip
from lcnn_jax.command.main import main
from lcnn_jax.data.store.building import build_dataset
from lcnn_jax.errors import DataError
from tests.helpers import toy_data
from tests.helpers.recordings import assert_same_clip, counting_depth, write_video
from tests.helpers.run_folders import assert_same_weights


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stretches")
    write_video(folder / "day.mkv", counting_depth(700), fps=10)
    np.save(folder / "day.npy", counting_depth(700))
    return folder


def listed(folder, text):
    (folder / "rows.csv").write_text(text)
    return open_dataset(folder / "rows.csv")


@given(start=st.integers(0, 400), length=st.integers(1, 300))
def test_a_stretch_is_the_clip_of_just_those_frames(folder, start, length):
    end = start + length
    clean = read_clip(depth=counting_depth(700)[start:end])
    for clip in (
        read_clip(depth=folder / "day.npy", start_frame=start, end_frame=end, fps=10),
        read_clip(depth=folder / "day.mkv", start=start / 10, end=end / 10 + 0.004),
    ):
        assert_same_clip(clip, clean)
        assert (clip.start_frame, clip.start_seconds) == (start, pytest.approx(start / 10))
        assert clip.duration == pytest.approx(length / 10)


@pytest.mark.parametrize(
    ("cells", "first", "count"),
    [
        ("61.5;65;;", 615, 35),
        ("61,5;1:05;;", 615, 35),
        ("01:01.5;0:01:05.0;;", 615, 35),
        ("1e-05;2 s;;", 0, 20),
        ("69;70.3;;", 690, 10),
        (";;615;650.0", 615, 35),
        (";;;", 0, 700),
    ],
)
def test_times_as_people_type_them(cells, first, count, folder):
    (example,) = listed(folder, f"depth;label;Start;End;start_frame;end_frame\nday.mkv;a;{cells}")
    clip = example.read()
    assert (clip.depth[0, 0, 0] - 1, clip.source_frames) == (first, count)


def test_a_workbook_with_excels_own_times(folder):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet()
    for row in [
        ["My recordings"],
        ["Depth", "Label", "Start", "End", "Subject", "Fold"],
        ["day.mkv", "café", time(0, 1, 1, 500_000), timedelta(seconds=65), 7.0, 1],
        [],
        ["day.mkv", "01", 2, 3.5, None, 2.0],
    ]:
        sheet.append(row)
    workbook.save(folder / "rows.xlsx")
    assert [
        (e.label, e.subjects, e.fold, e.read().start_frame, e.read().source_frames)
        for e in open_dataset(folder / "rows.xlsx")
    ] == [("café", ("7",), 1, 615, 35), ("01", (), 2, 20, 15)]
    workbook.copy_worksheet(sheet)
    workbook.save(folder / "rows.xlsx")
    with pytest.raises(DataError, match="each list clips"):
        open_dataset(folder / "rows.xlsx")


@pytest.mark.parametrize(
    ("columns", "cells", "cause"),
    [
        ("start,end", "5,4", "line 2: the stretch 5-4 s does not end after it starts"),
        ("start,end", ",4", "line 2: start is empty"),
        ("start,end", "4", "line 2: end is empty"),
        ("start,end", "-1,4", "line 2: start is '-1'"),
        ("start,end", "1:75,4", "line 2: start is '1:75'"),
        ("start,end", '"1,200",1300', "thousands or a fraction"),
        ("start,end_frame", "1,40", "both in seconds and in frames"),
        ("start_frame,end_frame", "1.5,40", "start_frame is '1.5'"),
        ("start,end", "60,80", "day.mkv: 60-80 s goes past its end, after 70.00 s"),
        ("start_frame,end_frame", "0,701", "goes past its end, after 700 frames"),
        ("start,end", "1.01,1.02", "shorter than a frame"),
        ("start,end,part", "1,2,reach", "no row without a part"),
        ("Start (s),Stop (s)", "1,2", r"'start \(s\)' is not read; give times as start and end"),
        ("start,stop", "1,2", "'stop' is not read"),
        ("onset,offset", "0:01,0:02", "'onset' is not read"),
        ("t_begin,EndTime", "1,2", "'endtime' is not read"),
        ("from,to", "1,2", "'from' is not read"),
        ("first_frame,last_frame", "1,2", "'last_frame' is not read"),
        ("time", "0:01 - 0:02", "'time' is not read"),
        ("set", "train\nday.mkv,b,Test", "'set' is not read; give train, validation or test"),
        ("part", "train\nday.mkv,b,test", "'part' names sub-activities; name it split"),
        ("is_test", "0\nday.mkv,b,1", "'is_test' is not read"),
        ("cv_fold", "0\nday.mkv,b,1", "'cv_fold' is not read"),
    ],
)
def test_times_and_splits_that_cannot_be_followed_are_refused(columns, cells, cause, folder):
    with pytest.raises(DataError, match=cause):
        listed(folder, f"depth,label,{columns}\nday.mkv,a,{cells}").examples[0].read()


def test_seconds_need_a_rate(folder):
    with pytest.raises(DataError, match=r"day\.npy: has no frame rate"):
        read_clip(depth=folder / "day.npy", start=1)


def test_other_columns_are_still_ignored(folder):
    header = "depth,label,duration,timestamp,gender,folder,start_pose,attend,vehicle,weekend,trial"
    rows = ["day.mkv,a,70,14:05,1,1,sit,1,train,0,1", "day.mkv,b,70,14:07,2,2,lie,0,bus,1,2"]
    assert len(listed(folder, "\n".join([header, *rows]))) == 2


def test_a_row_that_times_a_part_is_no_clip(folder):
    text = "depth,label,start,end,part\nday.mkv,a,1,4,\nday.mkv,a,1,2,reach"
    assert [example.id for example in listed(folder, text)] == ["day.mkv (1-4 s)"]


def test_every_command_cuts_rows_and_answers_in_the_files_positions(toy_run, tmp_path, capsys):
    clips = toy_data.dataset()
    write_video(tmp_path / "day.mkv", np.concatenate([e.read().depth for e in clips]), fps=10)
    rows = [
        f"day.mkv,{e.label},{1.4 * at:.1f},{1.4 * at + 1.4:.1f},{e.split}"
        for at, e in enumerate(clips)
    ]
    manifest = tmp_path / "rows.csv"
    manifest.write_text("\n".join(["depth,label,start,end,split", *rows]))
    assert lcnn_jax.check(manifest).source_frames == (14,) * 18
    model = lcnn_jax.train(manifest, tmp_path / "run", **toy_data.SMALL)
    assert_same_weights(model, lcnn_jax.load(toy_run))
    uncut = lcnn_jax.evaluate(model, clips).outcomes
    assert [o.cuts for o in lcnn_jax.evaluate(model, manifest).outcomes] == [o.cuts for o in uncut]

    build_dataset("manifest/day", [str(manifest)], data_dir=tmp_path / "built")
    for data in ([str(manifest)], ["manifest/day", "--data-dir", str(tmp_path / "built")]):
        assert main(["predict", str(toy_run), *data, "--json"]) == 0
        first, second = json.loads(capsys.readouterr().out)[-1]["segments"]
        assert (first["start_frame"], first["start_seconds"]) == (238, 23.8)
        assert (second["start_frame"], second["end_frame"]) == (238 + uncut[-1].cuts[1], 252)
