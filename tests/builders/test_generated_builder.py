from lcnn_jax.data.generated import generate_dataset
from lcnn_jax.data.sources import open_dataset
from lcnn_jax.data.store.building import build_dataset
from tests.helpers.recordings import assert_same_clip


def test_generated_clips_need_no_source_and_stay_marked(monkeypatch):
    small = generate_dataset(num_classes=2, num_subjects=4, takes=1)
    monkeypatch.setattr("data_builders.generated.generate_dataset", lambda: small)

    build_dataset("generated")

    dataset = open_dataset("generated")
    assert dataset.generated
    assert dataset.examples == small.examples
    assert_same_clip(dataset.examples[-1].read(), small.examples[-1].read())
