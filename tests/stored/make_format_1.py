"""How `format_1.zip` was made. It runs only under the release that wrote format 1:

mkdir release && git archive a28d8ff | tar -x -C release && cp -r tests/stored release/tests
cd release && python -m tests.stored.make_format_1 NEW_FOLDER
"""

import json
import os
import shutil
import struct
import sys
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from lcnn_jax.model.lite import LiteNetwork
from lcnn_jax.model.resnet import ResNetNetwork
from lcnn_jax.training.description import FORMAT_VERSION

import lcnn_jax
from lcnn_jax.data.store.building import build_dataset
from tests import toy_data  # where that release has them
from tests.recordings import write_frames, write_video
from tests.stored import scenes

RUNS = {
    "paper": {"frame_size": (33, 35), "frames_per_part": 5},
    "lite": {
        "frame_size": (16, 16),
        "subnetwork": LiteNetwork(size=8, widths=(4, 4, 4), profile_widths=(4, 4)),
    },
    "resnet18": {
        "frame_size": (32, 32),
        "channels": ("depth",),
        "subnetwork": ResNetNetwork(size=2),
    },
}


def write_clips():
    """The first six train. Four of those are saved in ways that version 1 reads wrongly."""
    rows = ["rgb,depth,label,subject,split"]
    for seed in range(8):
        rgb, depth = scenes.room(10, 24, 32, seed)
        files = [f"{seed}.npz"] * 2
        np.savez_compressed(files[0], rgb=rgb, depth=depth)
        if seed == 0:
            files[0] = write_video(Path("mirrored.mp4"), rgb[:, :, ::-1], "libx264")
            data = bytearray(files[0].read_bytes())
            struct.pack_into(">i", data, data.rindex(b"tkhd") + 44, -65536)
            files[0].write_bytes(data)
        if seed == 1:
            stamps = [divmod(1738133056_912_345_000 + 33_333_000 * i, 10**9) for i in range(10)]
            files[1] = write_frames(Path("ros"), depth, numbers=[f"{s}.{n}" for s, n in stamps])
        if seed == 2:
            files[1] = Path("freenect")
            files[1].mkdir()
            for number, frame in enumerate(depth):
                pixels = frame.astype("<u2").tobytes()
                (files[1] / f"{number}.pgm").write_bytes(b"P5 32 24 65535\n" + pixels)
        if seed == 3:
            files[0] = "wide_pixels.mov"
            with av.open(files[0], "w") as file:
                track = file.add_stream("png", rate=30, width=24, height=24, pix_fmt="rgb24")
                track.codec_context.sample_aspect_ratio = Fraction(4, 3)
                for frame in rgb:
                    file.mux(track.encode(av.VideoFrame.from_ndarray(frame[:, 4:28].copy())))
                file.mux(track.encode(None))
        split = "train" if seed < 6 else "test"
        rows.append(f"{files[0]},{files[1]},{('up', 'down')[seed % 2]},s{seed // 2},{split}")
    Path("clips.csv").write_text("\n".join(rows) + "\n")

    rgb, depth = scenes.room(8, 12, 16)
    write_frames(Path("sbu/s01s02/01/001"), rgb, "rgb_{}.png")
    write_frames(Path("sbu/s01s02/01/001"), depth, "depth_{}.png")
    Path("sbu/s01s02/01/001/depth_3.png").unlink()


def hashes(clips):
    return [clip.content_hash(clip.streams) for clip in clips]


def main(folder):
    assert FORMAT_VERSION == 1
    folder.mkdir()
    os.chdir(folder)
    write_clips()
    weights = scenes.write_resnet18(Path("weights"))
    built = build_dataset("manifest/stored", ["clips.csv"], data_dir=Path("built"))
    sbu = build_dataset("sbu", ["sbu"], data_dir=Path("built"))
    clips = [example.read() for example in built]
    probes = [lcnn_jax.read_clip(*streams) for streams in scenes.probes()]
    expected = {
        "hashes": hashes(clips),
        "probe_hashes": hashes(probes),
        "sbu_hashes": hashes(example.read() for example in sbu),
    }
    for preset, changes in RUNS.items():
        changes = scenes.SMALL | changes | {"pretrained": weights if preset == "resnet18" else None}
        model = lcnn_jax.train("clips.csv", preset, preset=preset, **changes)
        expected[preset] = [prediction.to_dict() for prediction in model.predict(clips)]
    with toy_data.saves_failing_after(1, KeyboardInterrupt()), suppress(KeyboardInterrupt):
        lcnn_jax.train("clips.csv", "unfinished", **scenes.SMALL, **RUNS["lite"])
    Path("expected.json").write_text(json.dumps(expected, indent=1))
    prepared = {
        preset: np.float16([lcnn_jax.prepare(clip, config) for clip in probes])
        for preset, changes in scenes.PREPARED.items()
        for config in [getattr(lcnn_jax.ModelConfig, preset)(2, **changes)]
    }
    np.savez_compressed("prepared.npz", **prepared)
    shutil.rmtree(weights)
    shutil.make_archive(str(folder / ".." / "format_1"), "zip")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
