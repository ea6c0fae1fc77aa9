from dataclasses import replace

import numpy as np
import pytest

from lcnn_jax.data.sources import open_dataset
from lcnn_jax.errors import DataError
from tests.builders.trees import build, image, oa_clip, put
from tests.helpers.recordings import assert_same_clip, depth_clip


def test_a_manifest_is_stored_under_a_chosen_name_and_follows_its_files(source, tmp_path):
    elsewhere = tmp_path / "clip.npy"
    np.save(elsewhere, depth_clip())
    manifest = put(source / "clips.csv", f"depth,label,subject,fps\n{elsewhere},café,Zoë,10\n")

    assert build("manifest/kitchen", manifest) == replace(
        open_dataset(manifest), name="manifest/kitchen"
    )

    np.save(elsewhere, depth_clip(frames=8))
    assert build("manifest/kitchen", manifest).examples[0].read().duration == 0.8
    put(manifest, manifest.read_text().replace(",10\n", ",20\n"))
    build("manifest/kitchen", manifest)
    assert open_dataset("manifest/kitchen").examples[0].read().duration == 0.4


def test_class_folders_are_stored_and_follow_their_frames(source):
    oa_clip(source, "wave", "first")
    assert_same_clip(
        *(d.examples[0].read() for d in (build("manifest", source), open_dataset(source)))
    )
    put(source / "wave/first/depth/3.png", image(3, 16))
    put(source / "wave/first/rgb/3.png", image(3, "png"))
    assert build("manifest", source).examples[0].read().source_frames == 3


def test_a_name_cannot_lead_out_of_the_data_folder(source):
    with pytest.raises(DataError, match="only letters"):
        build("manifest/../up", source)
