"""A model's settings: the presets, and the reasons given for impossible ones."""

from dataclasses import FrozenInstanceError, replace

import pytest

from lcnn_jax import LcnnError, ModelConfig, SubNetwork
from lcnn_jax.encoders.paper import PaperNetwork
from lcnn_jax.errors import SettingError
from tests.helpers.model_cases import MeanFrame, own_config, param_shapes


def test_the_paper_preset_has_the_papers_settings():
    config = ModelConfig.paper(num_classes=10)

    assert config.input_shape == (58, 60, 80, 2)
    assert (config.num_parts, config.frames_per_part, config.num_anchors) == (4, 9, 30)
    assert (config.feature_size, config.dropout, config.dropout_place) == (64, 0.6, "outputs")
    assert config.length_limits == (5, 9)
    assert config.precision == "highest"
    assert not config.crop


@pytest.mark.parametrize("preset", [ModelConfig.paper, ModelConfig.lite])
def test_configs_are_frozen_values(preset):
    config = preset(3, channels=("depth",), frame_size=(48, 64), segment_lengths=(6, 8))
    from_lists = preset(3, channels=["depth"], frame_size=[48, 64], segment_lengths=[6, 8])

    assert len({config, from_lists, replace(config, num_classes=4)}) == 2
    with pytest.raises(FrozenInstanceError):
        config.num_classes = 4


def test_subnetworks_are_compared_by_their_settings():
    configs = {ModelConfig.paper(2, subnetwork=PaperNetwork(pool=pool)) for pool in (2, 2, 3)}
    assert len(configs) == 2


@pytest.mark.parametrize(
    ("channels", "planes"),
    [(("grey",), 1), (("depth",), 1), (("colour",), 3), (("depth", "colour"), 4)],
)
def test_channels_decide_the_planes(channels, planes):
    assert ModelConfig.paper(2, channels=channels, num_anchors=11).input_shape == (
        (20, 60, 80, planes)
    )


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"num_classes": 1}, "num_classes must be a whole number of at least 2"),
        ({"num_parts": 0}, "num_parts must be a whole number of at least 1"),
        ({"num_parts": 2.5}, "num_parts must be a whole number"),
        ({"num_parts": 30}, "30 parts need at least 31 anchors"),
        ({"num_anchors": 1}, "num_anchors must be a whole number of at least 2"),
        ({"num_anchors": 10**6}, "num_anchors must be at most"),
        ({"feature_size": 0}, "feature_size must be a whole number"),
        ({"frames_per_part": 4}, "span 5 frames, so frames_per_part cannot be 4"),
        ({"frame_size": (32, 35)}, r"frame_size must be at least \(33, 35\)"),
        ({"frame_size": (33, 34)}, r"frame_size must be at least \(33, 35\)"),
        ({"frame_size": (2, 2)}, r"frame_size must be at least \(33, 35\)"),
        ({"frame_size": 60}, "frame_size must be two numbers"),
        ({"frame_size": (60, -80)}, "frame_size must be a whole number"),
        ({"channels": ()}, "channels must be a tuple of distinct names"),
        ({"channels": "depth"}, "channels must be a tuple of distinct names"),
        ({"channels": ("depth", "depth")}, "channels must be a tuple of distinct names"),
        ({"channels": ("infrared",)}, "colour.*depth.*grey"),
        ({"segment_lengths": (8, 9)}, "no way to cut 29 intervals into 4 parts"),
        ({"segment_lengths": (7, 5)}, "no way to cut"),
        ({"segment_lengths": (0, 9)}, "segment_lengths must be a whole number"),
        ({"segment_lengths": (5,)}, "segment_lengths must be two numbers"),
        ({"segment_lengths": (1, 29), "num_parts": 8}, "1,184,040 ways to cut"),
        ({"dropout": 1.0}, "dropout must be at least 0 and below 1"),
        ({"dropout": -0.1}, "dropout must be at least 0 and below 1"),
        ({"dropout": float("nan")}, "dropout must be at least 0 and below 1"),
        ({"dropout_place": "middle"}, "dropout_place must be one of inputs, outputs"),
        ({"precision": "float8"}, "precision must be one of highest"),
        ({"subnetwork": MeanFrame}, "subnetwork must be an instance"),
        ({"subnetwork": PaperNetwork(pool=0)}, "must all be at least 1"),
        ({"subnetwork": PaperNetwork(kernels=(7, 0, 4))}, "must all be at least 1"),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else "",
)
def test_an_impossible_setting_is_refused_with_its_reason(changes, reason):
    with pytest.raises(SettingError, match=reason) as refusal:
        ModelConfig.paper(**{"num_classes": 10} | changes)
    assert isinstance(refusal.value, LcnnError)
    assert isinstance(refusal.value, ValueError)


def test_the_least_frame_and_frame_count_that_the_refusals_name_do_work():
    config = ModelConfig.paper(2, frame_size=(33, 35), frames_per_part=5, num_parts=1)
    assert param_shapes(config)["params"]["fully_connected"]["kernel"].shape == (1, 140, 64)


def test_a_users_subnetwork_can_refuse_settings():
    class SquareOnly(SubNetwork):
        def check(self, config):
            if len(set(config.frame_size)) > 1:
                raise SettingError("frames must be square")

    assert own_config(subnetwork=SquareOnly(), frame_size=(3, 3)).frame_size == (3, 3)
    with pytest.raises(SettingError, match="frames must be square"):
        own_config(subnetwork=SquareOnly(), frame_size=(2, 3))
