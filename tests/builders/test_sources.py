import subprocess
import sys
from pathlib import Path

import pytest

from lcnn_jax.data.sources import open_dataset
from lcnn_jax.data.store.building import build_dataset
from lcnn_jax.data.store.catalogue import builder_class, builder_names, make_builder
from lcnn_jax.errors import DataError
from tests.builders.trees import build, oa_clip, put, utd_depth


@pytest.mark.parametrize("name", sorted(set(builder_names()) - {"generated"}))
def test_a_missing_source_says_what_to_obtain(name, source):
    builder = builder_class(name)
    assert builder.name == name
    for sources in ([], [str(source / "absent")]):
        with pytest.raises(DataError, match=f"lcnn build {name}.* --source") as error:
            build_dataset(name, sources)
        assert builder.MANUAL_DOWNLOAD_INSTRUCTIONS in str(error.value)
    with pytest.raises(DataError, match=source.name):
        build(name, source)


@pytest.mark.parametrize(
    ("name", "sources", "options", "message"),
    [
        ("cad-120", [], {}, "Did you mean cad120"),
        ("sbu/dirty", [], {}, "use sbu/clean, sbu/noisy"),
        ("cad120/x", [], {}, "has no config 'x'"),
        ("cad120", ["a", "b"], {}, "put them in one folder"),
        ("cad120", ["sbu=a"], {}, "no source called 'sbu'"),
        ("cad120", ["cad120="], {}, "names no folder"),
        ("merged", ["a", "b"], {}, "as NAME=DIR"),
        ("cad120", [], {"partial": True}, "cannot be partial"),
        ("cad120", [], {"class_map": Path("map.csv")}, "takes no class map"),
    ],
)
def test_mistaken_requests_are_explained(name, sources, options, message):
    with pytest.raises(DataError, match=message):
        build_dataset(name, sources, **options)


def test_a_source_may_be_named_or_hold_an_equals_sign(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    utd_depth(tmp_path / "day=1", "a1_s1_t1")
    assert build("utd_mhad", "day=1") == build("utd_mhad", "utd_mhad=day=1")


def test_the_data_folder_follows_the_environment(data_dir):
    assert Path(make_builder("cad120", None).data_dir) == data_dir / "cad120/1.0.0"


def test_a_chosen_data_folder_is_used(source, tmp_path):
    utd_depth(source, "a1_s1_t1")
    built = build("utd_mhad", source, data_dir=tmp_path / "other")
    assert open_dataset("utd_mhad", data_dir=tmp_path / "other") == built
    with pytest.raises(DataError, match="has not been built"):
        open_dataset("utd_mhad")
    with pytest.raises(DataError, match=r"cannot be built.*a_file"):
        build("utd_mhad", source, data_dir=put(tmp_path / "a_file", "x"))


def test_a_folder_named_like_a_built_dataset_is_never_confused_with_it(source, monkeypatch):
    monkeypatch.chdir(source)
    oa_clip(source / "utd_mhad", "mine", "clip")
    assert open_dataset("utd_mhad").classes == ("mine",)

    utd_depth(source, "a1_s1_t1")
    build("utd_mhad", "Depth")

    with pytest.raises(DataError, match="both a built dataset and a path"):
        open_dataset("utd_mhad")
    for folder in ("./utd_mhad", "utd_mhad/", Path("utd_mhad")):
        assert open_dataset(folder).classes == ("mine",)
    assert open_dataset("tfds:utd_mhad").classes == ("swipe-left",)


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(DataError, match=r"not a file, a folder or .* Did you mean utd_mhad"):
        open_dataset("UTD-MHAD")


def test_an_unlabelled_manifest_opens_without_importing_tfds(source):
    oa_clip(source, "clips", "one")
    manifest = put(source / "clips.csv", "depth\nclips/one/depth\n")
    script = (
        "import sys; from lcnn_jax.data.sources import open_dataset;"
        "dataset = open_dataset(sys.argv[1], labelled=False);"
        "print(len(dataset), 'tensorflow_datasets' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, manifest]).split() == [
        b"1",
        b"False",
    ]
