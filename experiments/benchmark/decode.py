"""Decode every frame of some files to arrays, and print their number: `THREADS FILE...`."""

import sys
from concurrent.futures import ThreadPoolExecutor


def count_frames(path: str) -> int:
    if path.endswith(".mat"):
        from scipy.io import loadmat

        return loadmat(path)["depth"].shape[-1]

    import av
    from av.video.reformatter import VideoReformatter

    converter = VideoReformatter()  # `to_ndarray(format=...)` would set one up for every frame
    with av.open(path) as container:
        frames = container.decode(video=0)
        arrays = (
            converter.reformat(each, format="rgb24", threads=1).to_ndarray() for each in frames
        )
        return sum(1 for _ in arrays)


if __name__ == "__main__":
    with ThreadPoolExecutor(int(sys.argv[1])) as pool:
        print(sum(pool.map(count_frames, sys.argv[2:])))
