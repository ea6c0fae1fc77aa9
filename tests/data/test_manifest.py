import csv
import io
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lcnn_jax.data.sources import open_dataset
from lcnn_jax.errors import DataError
from lcnn_jax.reading.read import read_clip
from tests.helpers.recordings import assert_same_clip, colour_clip, depth_clip

LABELS = ["null", "01", "1", "NA", "挥手", "прыжок", "café", "sit, then stand", 'a "b"; c']


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manifest")
    (folder / "clips").mkdir()
    for number in range(4):
        np.save(folder / f"clips/{number}.npy", depth_clip(seed=number))
    np.save(folder / "colour.npy", colour_clip())
    (folder / "empty.mp4").touch()
    (folder / "junk.mp4").write_text("junk")
    return folder


def listed(folder, text, **options):
    (folder / "clips.csv").write_bytes(text.encode())
    return open_dataset(folder / "clips.csv", **options)


def test_every_column_is_read(folder, monkeypatch):
    (folder / "all.csv").write_text(
        "notes,rgb,depth,label,subject,fps,split\n"
        "first,colour.npy,clips/1.npy,step 10,ann,30000/1001,Train\n"
        f",colour.npy,{folder}/clips/0.npy,step 2,,,val\n"
    )
    monkeypatch.chdir(folder)
    dataset = open_dataset("all.csv")
    monkeypatch.chdir(folder.parent)
    first, second = dataset
    assert dataset.classes == ("step 2", "step 10")
    assert (first.label, first.subjects, first.split) == ("step 10", ("ann",), "train")
    assert (second.label, second.subjects, second.split) == ("step 2", (), "validation")
    assert first.id != second.id
    clip = pickle.loads(pickle.dumps(first.read))()
    assert_same_clip(clip, read_clip(colour_clip(), depth_clip(seed=1)))
    assert clip.duration == pytest.approx(6 * 1001 / 30000)
    assert second.read().times is None


@given(
    labels=st.lists(st.sampled_from(LABELS), min_size=1, max_size=4),
    delimiter=st.sampled_from(",;\t"),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    start=st.sampled_from(["", "\ufeff", "\ufeffsep=;\n", "My depth clips\n\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    space=st.sampled_from(["", " ", "\xa0"]),
    slash=st.sampled_from("/\\"),
    fps=st.sampled_from(["12.5", "12,5"]),
    blank=st.sampled_from([[], [""] * 4]),
    spare=st.sampled_from([[], ["", ""]]),
)
def test_a_spreadsheet_export_is_the_same_as_the_clean_manifest(
    folder, labels, delimiter, newline, start, quoting, case, space, slash, fps, blank, spare
):
    rows = [[case(column) for column in ("label", "depth", "fps", "fold")]]
    rows += [[label, f"clips{slash}{at}.npy", fps, str(at + 1)] for at, label in enumerate(labels)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=newline, quoting=quoting)
    for row in rows:
        writer.writerows([[space + cell + space for cell in row] + spare, blank])
    dataset = listed(folder, start + text.getvalue())
    assert [(example.id, example.label, example.fold) for example in dataset] == [
        (f"clips/{at}.npy", label, at + 1) for at, label in enumerate(labels)
    ]
    assert sorted(dataset.classes) == sorted(set(labels))
    assert dataset.examples[0].read().duration == 6 / 12.5


def test_accents_stored_either_way_are_one_class(folder):
    dataset = listed(folder, "depth,label\nclips/0.npy,caf\xe9\nclips/1.npy,cafe\u0301\n")
    assert dataset.classes == ("café",)


def test_listing_decodes_nothing(folder):
    (example,) = listed(folder, "rgb,label\njunk.mp4,wave\n")
    with pytest.raises(DataError, match=r"junk\.mp4: is damaged"):
        example.read()


def test_prediction_needs_no_labels(folder):
    dataset = listed(folder, "depth\nclips/2.npy\nclips/0.npy\n", labelled=False)
    assert [example.id for example in dataset] == ["clips/2.npy", "clips/0.npy"]
    assert (dataset.classes, dataset.examples[0].label) == ((), "")


def test_every_problem_is_reported_at_once_with_its_line(folder):
    rows = {
        "absent.npy,wave,30,train": "absent.npy: no such file",
        "empty.mp4,wave,30,train": "empty.mp4: is empty",
        ",wave,30,train": "depth is empty",
        "clips/0.npy,,30,train": "label is empty",
        "clips/0.npy,Wave,30,train": "differs only in case from 'wave'",
        "clips/0.npy,wave\0,30,train": "control character",
        "clips/0.npy,wave,nan,train": "fps is 'nan'",
        "clips/0.npy,wave,30,tset": "split is 'tset'",
        "clips/0.npy,wave,30": "split is empty",
        "clips/0.npy,wave,29,97,train": "more cells than the header",
    }
    with pytest.raises(DataError, match="has 10 problems") as caught:
        listed(folder, "depth,label,fps,split\n\n" + "\n".join(rows))
    messages = str(caught.value).splitlines()[1:]
    for line, (message, cause) in enumerate(zip(messages, rows.values(), strict=True), start=3):
        assert f"clips.csv, line {line}: " in message
        assert cause in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no header"),
        ("clips/0.npy,wave", "has no header"),
        ("depth,label", "lists no clips"),
        ("depth,class\nclips/0.npy,a", "no column named label, only depth, class"),
        ("depth,label,label\nclips/0.npy,a,b", "label appears twice"),
        ("depth,label,splits\nclips/0.npy,a,test", "'splits' is not read; name it split"),
        ("colour,depth,label\ncolour.npy,clips/0.npy,a", "'colour' is not read; name it rgb"),
        ("depth,label,split,fold\nclips/0.npy,a,test,1", "both split and fold"),
        ("depth,label,fold\nclips/0.npy,a,0", "line 2: fold is '0'"),
        ('depth,label\nclips/0.npy,"a\nclips/1.npy,b', "line 2: check this row's quotes"),
    ],
)
def test_a_malformed_manifest_is_refused(folder, text, cause):
    with pytest.raises(DataError, match=cause):
        listed(folder, text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig", "utf-8"])
def test_the_encodings_that_excel_saves(folder, encoding, caplog):
    (folder / "saved.txt").write_text("depth\tlabel\r\nclips/0.npy\tZoë\u2019s café\r\n", encoding)
    assert open_dataset(folder / "saved.txt").classes == ("Zoë\u2019s café",)
    assert ("read as windows-1252" in caplog.text) == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("name", "cause"), [("a.ods", "save it as .xlsx or CSV"), ("a.mp4", "is a clip, not a list")]
)
def test_another_kind_of_file_is_named_as_what_it_is(folder, name, cause):
    (folder / name).write_bytes(bytes(50))
    with pytest.raises(DataError, match=cause):
        open_dataset(folder / name)


@given(st.text(',;"\n\r\0 \\x1', min_size=1))
def test_rows_that_name_no_file_raise_nothing_but_a_data_error(folder, rows):
    with pytest.raises(DataError, match=r"clips\.csv"):
        listed(folder, "depth,label,fps\nx" + rows)
