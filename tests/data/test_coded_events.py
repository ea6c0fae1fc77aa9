"""BORIS's and ELAN's files, written here after the columns and elements that those programs use."""

import numpy as np
import pytest

import lcnn_jax
from lcnn_jax import DataError
from lcnn_jax.data.sources import list_dataset
from tests.helpers.recordings import counting_colour, write_video

BORIS_7 = (
    "Observation id,Observation date,Description,Media file,Total length,FPS,Subject,Behavior,"
    "Behavioral category,Modifiers,Behavior type,Start (s),Stop (s),Duration (s)\n"
    "o,2027-01-01,,T:/videos/my day.mp4,4,30,ann,wave,,,STATE,0.500,1.500,1\n"
    "o,2027-01-01,,T:/videos/my day.mp4,4,30,ann,blink,,,POINT,2.000,2.000,NA\n"
    "o,2027-01-01,,T:/videos/my day.mp4,4,30,No focal subject,sit,,,STATE,2.000,3.900,1.9\n"
)
BORIS_8 = (
    "Observation id\tSource\tTime offset (s)\tFPS (frame/s)\tSubject\tBehavior\tBehavior type\t"
    "Start (s)\tStop (s)\tMedia file name\n"
    "o\tplayer #1:C:\\v\\my day.mp4|player #2:b.mp4\t0.000\t30\tann\twave\tSTATE\t0.5\t1.5\tx\n"
    "o\tplayer #1:C:\\v\\my day.mp4|player #2:b.mp4\t0.000\t30\t\tsit\tSTATE\t2\t3.9\tx\n"
)


def annotation(first, last, text):
    return (
        f'<ANNOTATION><ALIGNABLE_ANNOTATION TIME_SLOT_REF1="t{first}" TIME_SLOT_REF2="t{last}">'
        f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>"
    )


SLOTS = [f'<TIME_SLOT TIME_SLOT_ID="t{t}" TIME_VALUE="{t}"/>' for t in (400, 900, 1400, 1900, 3800)]
ELAN = f"""<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT><HEADER TIME_UNITS="milliseconds">
<MEDIA_DESCRIPTOR MEDIA_URL="file:///gone/day.wav" MIME_TYPE="audio/x-wav"/>
<MEDIA_DESCRIPTOR MEDIA_URL="file:///gone/my%20day.mp4" MIME_TYPE="video/mp4" TIME_ORIGIN="100"/>
</HEADER><TIME_ORDER>
{"".join(SLOTS)}
</TIME_ORDER>
<TIER TIER_ID="hands" PARTICIPANT="ann">{annotation(400, 1400, "wave")}</TIER>
<TIER TIER_ID="phases" PARENT_REF="hands">{annotation(900, 1400, "lower")}</TIER>
<TIER TIER_ID="body">{annotation(1900, 3800, "sit")}</TIER>
</ANNOTATION_DOCUMENT>"""


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "a.mp4"
    write_video(path, counting_colour(120), "libx264")
    return path


@pytest.fixture
def opened(video, tmp_path):
    (tmp_path / "my day.mp4").symlink_to(video)

    def open_text(name, text):
        (tmp_path / name).write_text(text)
        return lcnn_jax.open_dataset(tmp_path / name)

    return open_text


@pytest.mark.parametrize(
    ("name", "text"), [("a.csv", BORIS_7), ("a.tsv", BORIS_8), ("a.eaf", ELAN)]
)
def test_they_give_what_a_manifest_would(opened, name, text):
    manifest = "rgb,label,subject,start,end\nmy day.mp4,wave,ann,0.5,1.5\nmy day.mp4,sit,,2,3.9"
    ours, expected = opened(name, text), opened("clips.csv", manifest)
    assert ours.examples == expected.examples
    assert [each.timed.frames for each in ours] == [range(15, 45), range(60, 117)]
    np.testing.assert_array_equal(ours.examples[1].read().rgb, expected.examples[1].read().rgb)


def test_a_folder_of_elan_files_and_their_parts(opened, tmp_path):
    opened("a.eaf", ELAN)
    parts = [each.timed.parts for each in lcnn_jax.open_dataset(tmp_path)]
    assert parts == [[("lower", range(30, 45))], []]
    for name in ("run", "walk"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "1.mp4").symlink_to(tmp_path / "my day.mp4")
    assert list_dataset(tmp_path).dataset.classes == ("run", "walk")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.tsv", BORIS_8.replace("|player #2:", ";"), "line 2: .* several files in a row"),
        ("a.tsv", BORIS_8.replace("0.000", "10.0"), "line 2: .* a time offset"),
        ("a.csv", BORIS_7.replace("Start (s)", "Time"), "export .* as aggregated events"),
        ("a.csv", BORIS_7.replace("my day", "other"), r"line 2: rgb .*other\.mp4: no such file"),
        ("a.eaf", ELAN[:300], "a.eaf: .*an ELAN file"),
        ("a.eaf", ELAN.replace(' TIME_VALUE="900"', ""), "tier phases: 'lower' is not aligned"),
        ("a.eaf", ELAN.replace("video/", "audio/"), "has no video"),
        ("a.eaf", ELAN.replace(">sit<", "><"), "tier body at 2 s: label is empty"),
    ],
)
def test_what_cannot_be_used_is_named(opened, name, text, message):
    with pytest.raises(DataError, match=message):
        opened(name, text)
