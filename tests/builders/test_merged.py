import csv
from collections import Counter

import pytest

from data_builders.cad120 import Cad120
from data_builders.merged import CLASS_MAP
from data_builders.oa import CLASSES as OA_CLASSES
from lcnn_jax.data.sources import open_dataset
from lcnn_jax.data.store.building import build_dataset
from lcnn_jax.errors import DataError
from tests.builders import trees
from tests.builders.trees import build, by_id, put

UTKINECT = "walk sitDown standUp pickUp carry throw push pull waveHands clapHands"


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """One clip of each of the five datasets' 61 classes."""
    root = tmp_path_factory.mktemp("sources")
    for number, name in enumerate(Cad120.CLASSES):
        trees.cad120_video(root / "cad120", 1, name.replace("-", "_"), f"{number:010}")
    for number in range(1, 9):
        trees.sbu_take(root / "sbu", "s01s02", f"{number:02}", "001")
    for code in [*"LEPBGITOMDNK", "BG"]:
        trees.hudaact_recording(root / "hudaact", f"S1_C1_U1_{code}1")
    for config, names in OA_CLASSES.items():
        for name in names:
            trees.oa_clip(root / "oa" / config, name, "take")
    trees.utkinect_recording(root / "utkinect", "s01_e01", (2, 4))
    actions = "".join(f"{action}: 2 4\n" for action in UTKINECT.split())
    put(root / "utkinect/actionLabel.txt", "s01_e01\n" + actions)
    return root


def test_the_shipped_map_gives_50_and_4_classes_over_one_split(sources):
    fine = build("merged/50", sources)
    coarse = build_dataset("merged/4", [f"{path.name}={path}" for path in sources.iterdir()])

    assert (len(fine), len(fine.classes), len(coarse.classes)) == (61, 50, 4)
    assert Counter(e.split for e in fine) == {"train": 43, "validation": 6, "test": 12}
    assert [(e.id, e.split) for e in fine] == [(e.id, e.split) for e in coarse]
    assert len({(a.label, b.label) for a, b in zip(fine, coarse, strict=True)}) == 50
    assert len({e.id.split("/")[0] for e in fine.side("test")}) > 2
    assert not fine.folds
    assert by_id(fine)["hudaact/S1_C1_U1_O1"].label == "mopping"
    assert {example.read().streams for example in fine} == {("rgb", "depth")}


def test_missing_sources_are_named_and_a_partial_set_says_so(sources, caplog):
    given = [f"sbu={sources / 'sbu'}", f"oa={sources / 'oa'}"]
    with pytest.raises(DataError, match=r"(?s)lacks cad120, hudaact, utkinect\..*--partial.*\.oni"):
        build_dataset("merged", given)

    dataset = build_dataset("merged", given, partial=True)

    assert (dataset.name, len(dataset)) == ("merged_partial/50", 28)
    assert "leaves out cad120, hudaact, utkinect" in caplog.text
    assert open_dataset("merged_partial/50") == dataset
    with pytest.raises(DataError, match="has not been built"):
        open_dataset("merged/50")


def test_a_replaced_class_map_is_used_and_checked(sources, tmp_path):
    def classes(**options):
        return build_dataset(
            "merged/4", [f"sbu={sources / 'sbu'}"], partial=True, **options
        ).classes

    rows = [row for row in csv.reader(CLASS_MAP.read_text().splitlines()) if row[0] == "sbu"]
    text = "source,class,4\n" + "".join(f"sbu,{row[1]},{row[1][0]}\n" for row in rows)
    assert classes() == ("contact", "no-contact")
    assert classes(class_map=put(tmp_path / "map.csv", text)) == tuple("adehkps")
    for faulty, message in [
        (text.replace("hugging", "hug"), "no row for these classes of sbu: hugging"),
        (text + "sbu,hugging,x\n", "line 10: sbu's hugging already has another class"),
        (text.replace(",4", ",50"), "must all be filled in"),
    ]:
        with pytest.raises(DataError, match=message):
            classes(class_map=put(tmp_path / "map.csv", faulty))
    with pytest.raises(DataError, match="needs its source"):
        build_dataset("merged/4", partial=True, class_map=tmp_path / "map.csv")
