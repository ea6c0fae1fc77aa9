"""Small recordings, and writers for the formats that the readers take."""

from fractions import Fraction

import av
import h5py
import numpy as np
from PIL import Image


def colour_clip(frames=6, height=24, width=32, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (frames, height, width, 3), np.uint8)


def depth_clip(frames=6, height=24, width=32, seed=0):
    """Millimetres, a fifth of them missing."""
    random = np.random.default_rng(seed)
    depth = random.integers(500, 8000, (frames, height, width), np.uint16)
    return depth * (random.random(depth.shape) > 0.2)


def counting_depth(frames, height=6, width=8):
    """Every pixel of frame `n` is `n + 1`."""
    return np.tile(np.arange(1, frames + 1, dtype=np.uint16)[:, None, None], (1, height, width))


def counting_colour(frames):
    """Each frame shows its position in black and white stripes, which survive compression."""
    bits = (np.arange(frames)[:, None] >> np.arange(12)) & 1
    stripes = (255 * bits).astype(np.uint8).repeat(8, axis=1)
    return np.tile(stripes[:, None, :, None], (1, 32, 1, 3))


def shown_positions(rgb):
    return (rgb[:, 16, 4::8, 1] > 127) @ (1 << np.arange(12))


def assert_same_clip(clip, expected):
    assert clip.streams == expected.streams
    assert clip.source_frames == expected.source_frames
    np.testing.assert_array_equal(clip.positions, expected.positions)
    for stream in clip.streams:
        np.testing.assert_array_equal(clip.frames(stream), expected.frames(stream), strict=True)
    assert clip.content_hash(clip.streams) == expected.content_hash(clip.streams)


def write_frames(folder, frames, pattern="{}.png", numbers=None):
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in zip(numbers or range(len(frames)), frames, strict=True):
        Image.fromarray(frame).save(folder / pattern.format(number), compress_level=1)
    return folder


def write_video(
    path,
    frames,
    codec="ffv1",
    *,
    fps=30,
    milliseconds=None,
    sound_seconds=0,
    codec_options=None,
    file_options=None,
):
    source_format = {(3, 2): "gray16le", (3, 1): "gray", (4, 1): "rgb24", (4, 2): "rgb48le"}[
        frames.ndim, frames.itemsize
    ]
    lossless_format = {"rgb24": "bgr0", "rgb48le": "gbrp16le"}.get(source_format, source_format)
    tick = Fraction(1, fps if milliseconds is None else 1000)
    with av.open(f"file:{path}", "w", options=file_options or {}) as file:
        track = file.add_stream(codec, rate=fps, options=codec_options or {})
        track.height, track.width = frames.shape[1:3]
        track.pix_fmt = {"ffv1": lossless_format, "mjpeg": "yuvj420p"}.get(codec, "yuv420p")
        track.codec_context.time_base = tick
        track.codec_context.thread_count = 1
        if sound_seconds:
            _add_silence(file, sound_seconds)
        for position, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format=source_format)
            frame.pts = position if milliseconds is None else int(milliseconds[position])
            frame.time_base = tick
            file.mux(track.encode(frame))
        file.mux(track.encode(None))
    return path


def _add_silence(file, seconds):
    track = file.add_stream("pcm_s16le", rate=8000, layout="mono")
    silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * seconds), np.int16), layout="mono")
    silence.sample_rate, silence.pts = 8000, 0
    file.mux(track.encode(silence) + track.encode(None))


def write_matlab_73(path, **variables):
    """As MATLAB's `save -v7.3`: HDF5 behind a text header, with the axes reversed."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in variables.items():
            dataset = file.create_dataset(name, data=values.T, compression="gzip")
            matlab_class = {"float64": "double", "float32": "single"}.get(values.dtype.name)
            dataset.attrs["MATLAB_class"] = np.bytes_(matlab_class or values.dtype.name)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def frames_last(frames):
    return np.moveaxis(frames, 0, -1)


def cut_short(path, share):
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * share)])
    return path


def person(scale=1.0, distance=2500):
    """A still body whose arm sweeps down, reaching out and forwards, with no background."""
    depth = np.zeros((20, 120, 160), np.uint16)

    def span(centre, start, end):
        return slice(centre + round(start * scale), centre + round(end * scale))

    depth[:, span(60, -40, 40), span(80, -10, 10)] = distance
    arm = span(80, 4, 36)
    for frame, top in enumerate(np.linspace(-36, 0, 20)):
        depth[frame, span(60, top, top + 8), arm] = distance - np.linspace(
            0, 300, arm.stop - arm.start
        )
    return depth
