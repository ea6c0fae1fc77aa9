"""The TFDS features that hold one clip and its labels."""

import io
import json
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from tensorflow_datasets.core.example_serializer import ExampleSerializer
from tensorflow_datasets.proto import tf_example_pb2

from lcnn_jax.data.dataset import Example
from lcnn_jax.reading.clip import Clip
from lcnn_jax.reading.versions import PREPROCESSING_VERSION, Correction

FORMAT_VERSION = 1
TFDS_VERSION = f"{FORMAT_VERSION}.0.0"

# Few records have these. They are not among the features, so TFDS passes over them.
_START, _CORRECTIONS, _EARLIER_READINGS = "start", "corrections", "earlier_readings"
_FEATURES, _FRAMES_BETWEEN, _KEY_FRAMES = "features", "frames_between", "key_frames"

_FRAME_FEATURES = {
    "rgb": ((None, None, None, 3), np.uint8),
    "depth": ((None, None, None), np.uint16),
    "float_depth": ((None, None, None), np.float32),
}


def example_features(classes: Sequence[str] | None = None) -> tfds.features.FeaturesDict:
    """The features of a stored example. Whatever a clip lacks is an empty array."""

    def tensor(shape: tuple[int | None, ...], dtype: type) -> tfds.features.Tensor:
        # Without an encoding, TFDS rounds float64 to float32.
        return tfds.features.Tensor(shape=shape, dtype=dtype, encoding="zlib")

    return tfds.features.FeaturesDict(
        {
            **{name: tensor(*layout) for name, layout in _FRAME_FEATURES.items()},
            "positions": tensor((None,), np.int64),
            "source_frames": np.int64,
            "times": tensor((None,), np.float64),
            "duration": tensor((None,), np.float64),
            "name": tfds.features.Text(),
            "id": tfds.features.Text(),
            "label": tfds.features.ClassLabel(names=classes),
            "subjects": tfds.features.Sequence(tfds.features.Text()),
            "fold": tfds.features.Scalar(np.int64, doc="Counted from 1; 0 without folds."),
            "boundaries": tensor((None,), np.int64),
            "format_version": np.int64,
        }
    )


class RecordCodec:
    """Turns the examples of one dataset into records, and records back into clips."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = tuple(classes)
        self._features = example_features(classes)
        self._serializer = ExampleSerializer(self._features.get_serialized_info())

    def encode(self, example: Example) -> bytes:
        """Reads one clip and serializes it. Every build goes through here."""
        return self._encode(example, example.read().detached())

    def decode(self, record: bytes) -> Clip:
        clip = self._decode_features(record)
        extras = tf_example_pb2.Example.FromString(record).features.feature
        if _START in extras:
            frame, seconds = json.loads(extras[_START].bytes_list.value[0])
            clip = replace(clip, start_frame=frame, start_seconds=seconds)
        if _FEATURES in extras:
            array, *names = extras[_FEATURES].bytes_list.value
            feature_names = tuple(map(bytes.decode, names))
            clip = replace(clip, features=_from_npy(array), feature_names=feature_names)
        if _FRAMES_BETWEEN in extras:
            clip = clip.holding(self._decode_features(extras[_FRAMES_BETWEEN].bytes_list.value[0]))
        if _KEY_FRAMES in extras:
            clip = clip.holding_keys(_from_npy(extras[_KEY_FRAMES].bytes_list.value[0]))
        if _CORRECTIONS in extras:
            corrections = (
                Correction[name.decode()] for name in extras[_CORRECTIONS].bytes_list.value
            )
            earlier = list(extras[_EARLIER_READINGS].bytes_list.value)
            clip = clip.corrected_by(corrections, partial(self._decode_earlier, earlier))
        return clip

    def _decode_earlier(self, records: list[bytes], version: int) -> Clip:
        return self.decode(records[version - 1])

    def _encode(self, example: Example, clip: Clip) -> bytes:
        fields = {
            "positions": np.asarray(clip.positions, np.int64),
            "source_frames": clip.source_frames,
            "times": [] if clip.times is None else clip.times,
            "duration": [] if clip.duration is None else [clip.duration],
            "name": clip.name,
            "id": example.id,
            "label": self._classes.index(example.label),
            "subjects": list(example.subjects),
            "fold": example.fold or 0,
            "boundaries": example.boundaries,
            "format_version": FORMAT_VERSION,
        }
        encoded = {name: self._features[name].encode_example(v) for name, v in fields.items()}
        is_float = clip.depth is not None and clip.depth.dtype == np.float32
        frames = {"rgb": clip.rgb, "float_depth" if is_float else "depth": clip.depth}
        encoded |= {name: _encode_frames(name, frames.get(name)) for name in _FRAME_FEATURES}
        record = self._serializer.get_tf_example(encoded)
        for name, values in self._extras(example, clip).items():
            record.features.feature[name].bytes_list.value.extend(values)
        # Otherwise each process writes the features in an order of its own.
        return record.SerializeToString(deterministic=True)

    def _extras(self, example: Example, clip: Clip) -> dict[str, list[bytes]]:
        extras = {}
        if clip.start_frame:
            extras[_START] = [json.dumps([clip.start_frame, clip.start_seconds]).encode()]
        if clip.features is not None:
            extras[_FEATURES] = [_as_npy(clip.features), *map(str.encode, clip.feature_names)]
        if between := clip.frames_between():
            extras[_FRAMES_BETWEEN] = [self._encode(example, between)]
        if (keys := clip.sharp_keys()) is not None:
            extras[_KEY_FRAMES] = [_as_npy(keys)]
        if clip.corrections:  # Stored runs need their own version's reading.
            earlier = map(clip.as_read_by, range(1, PREPROCESSING_VERSION))
            extras[_EARLIER_READINGS] = [self._encode(example, each) for each in earlier]
            extras[_CORRECTIONS] = sorted(each.name.encode() for each in clip.corrections)
        return extras

    def _decode_features(self, record: bytes) -> Clip:
        fields = self._features.deserialize_example_np(record)

        def present(*names: str) -> np.ndarray | None:
            return next((fields[name] for name in names if fields[name].size), None)

        duration = present("duration")
        return Clip(
            rgb=present("rgb"),
            depth=present("depth", "float_depth"),
            positions=fields["positions"],
            source_frames=int(fields["source_frames"]),
            times=present("times"),
            duration=None if duration is None else duration.item(),
            name=fields["name"].decode(),
        )


def _as_npy(array: np.ndarray) -> bytes:
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def _from_npy(content: bytes) -> np.ndarray:
    return np.load(io.BytesIO(content), allow_pickle=False)


def _encode_frames(name: str, frames: np.ndarray | None) -> dict[str, Any]:
    shape, dtype = _FRAME_FEATURES[name]
    if frames is None:
        frames = np.empty([size or 0 for size in shape], dtype)
    # TFDS decodes an empty tensor only from zlib. Level 0 leaves the compression to the record
    # file's zstd, which is several times faster both ways.
    pixels = frames.astype(dtype, casting="safe", copy=False).tobytes()
    return {"shape": frames.shape, "value": zlib.compress(pixels, 0)}
