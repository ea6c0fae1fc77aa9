"""Tiny copies of the datasets' file trees. A frame's pixels tell its number."""

import io
import shutil
from functools import cache

import numpy as np
from PIL import Image
from scipy.io import savemat

from lcnn_jax.data.store.building import build_dataset


def build(name, source, **options):
    return build_dataset(name, [str(source)], **options)


def by_id(dataset):
    return {example.id: example for example in dataset}


def depth_numbers(example):
    return example.read().depth[:, 0, 0].tolist()


def assert_sides_are_apart(dataset, *, by_subject=True):
    for fold in dataset.folds or [None]:
        train, test = (dataset.side(side, fold) for side in ("train", "test"))
        assert len(train) > 0 and len(test) > 0
        assert sorted([*by_id(train), *by_id(test)]) == sorted(example.id for example in dataset)
        if by_subject:
            trained, tested = ({s for e in side for s in e.subjects} for side in (train, test))
            assert trained and tested and not trained & tested


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@cache
def image(value, kind):
    """A 4x3 picture of one value: colour as `png` or `jpeg`, depth as `8` or `16` bits."""
    shape = (3, 4) if kind in (8, 16) else (3, 4, 3)
    pixels = np.full(shape, value).astype(np.uint16 if kind == 16 else np.uint8)
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "jpeg" if kind == "jpeg" else "png")
    return content.getvalue()


def put_frames(folder, pattern, numbers, kind):
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        (folder / pattern.format(number)).write_bytes(image(number, kind))


def archive(folder, kind):
    """Replaces a folder by an archive of it, with the clutter that macOS adds."""
    outer = folder.with_name("packing")
    put(outer / "__MACOSX" / folder.name / "._clutter", "x")
    for file in list(folder.rglob("*"))[:50]:
        put(file.with_name("._" + file.name), "x")
    folder.rename(outer / folder.name)
    path = shutil.make_archive(folder, kind, outer)
    shutil.rmtree(outer)
    return path


def cad120_video(root, subject, activity, id, numbers=(1, 2, 3), bits=8):
    folder = root / f"Subject{subject}_rgbd_images" / activity / id
    put_frames(folder, "RGB_{}.png", numbers, "png")
    put_frames(folder, "Depth_{}.png", numbers, bits)
    return folder


def sbu_take(root, pair, label, take, numbers=(55, 56)):
    folder = root / pair / label / take
    put_frames(folder, "rgb_{:06}.png", numbers, "png")
    put_frames(folder, "depth_{:06}.png", numbers, 16)
    put(folder / "skeleton_pos.txt", "55,0.1")
    put(folder.parent / ".DS_Store", "x")
    return folder


def utkinect_recording(root, name, numbers):
    put_frames(root / "RGB" / name, "colorImg{}.jpg", numbers, "jpeg")
    for n in numbers:
        put(
            root / "depth" / name / f"depthImg{n}.xml",
            f'<?xml version="1.0"?>\n<opencv_storage><depthImg{n} type_id="opencv-image">'
            f"<width>4</width><height>3</height><dt>w</dt>"
            f"<data>\n {n} 1 2 3\n 4 5 6 7 8 9\n 0 31800</data></depthImg{n}></opencv_storage>",
        )


def hudaact_recording(root, name):
    put_frames(root / name / "rgb", "{}.jpg", (9, 10), "jpeg")
    put_frames(root / name / "depth", "{}.png", (9, 10), 16)


def oa_clip(root, label, name):
    for stream, kind in (("rgb", "png"), ("depth", 16)):
        put_frames(root / label / name / stream, "{}.png", (1, 2), kind)


def utd_depth(root, name, value=1000, frames=6):
    path = put(root / "Depth" / f"{name}_depth.mat", "")
    savemat(path, {"d_depth": np.full((6, 8, frames), value, np.uint16)})
    return path
