"""Writes these files as the trackers do. It needs sleap-io, pandas and tables."""

from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
NAMES = ["nose", "left ear", "tail_base"]


def poses():
    """`[frames, animals, points, 2]`. One point is lost once, and nobody is found in frame 3."""
    points = np.random.default_rng(0).uniform(10, 400, (6, 2, 3, 2)).round(2)
    points[1, 0, 2] = points[3] = np.nan
    return points


def write_deeplabcut():
    import pandas as pd

    # It gives a place for every point, and a low likelihood for those that it cannot see.
    likelihood = np.where(np.isnan(poses()[..., :1]), 0.02, 0.97)
    values = np.concatenate([np.nan_to_num(poses(), nan=7.0), likelihood], axis=-1)
    levels = {"bodyparts": NAMES, "coords": ["x", "y", "likelihood"]}
    for name, own, animals in (("one", values[:, 0], {}), ("two", values, {"individuals": "ab"})):
        header = {"scorer": ["DLC_resnet50"], **{k: list(v) for k, v in animals.items()}, **levels}
        columns = pd.MultiIndex.from_product(list(header.values()), names=list(header))
        table = pd.DataFrame(own.reshape(len(own), -1), columns=columns)
        table.to_csv(HERE / f"deeplabcut_{name}.csv")
        form = "fixed" if animals else "table"
        table.to_hdf(HERE / f"deeplabcut_{name}.h5", key="df_with_missing", format=form, mode="w")


def write_sleap():
    import sleap_io as sio

    skeleton, tracks = sio.Skeleton(NAMES), [sio.Track("a"), sio.Track("b")]
    video = sio.Video("mice.mp4", open_backend=False, backend_metadata={"shape": (6, 480, 640, 1)})
    frames = [
        sio.LabeledFrame(
            video,
            index,
            [
                sio.PredictedInstance.from_numpy(
                    points, skeleton, point_scores=np.full(3, 0.3), score=0.9, track=track
                )
                for points, track in zip(animals, tracks, strict=True)
            ],
        )
        for index, animals in enumerate(poses())
        if not np.isnan(animals).all()
    ]
    labels = sio.Labels(frames)
    sio.save_slp(labels, str(HERE / "sleap_two.slp"))
    sio.save_analysis_h5(labels, str(HERE / "sleap_two.h5"))
    sio.save_csv(labels, str(HERE / "sleap_two.csv"))


if __name__ == "__main__":
    write_deeplabcut()
    write_sleap()
