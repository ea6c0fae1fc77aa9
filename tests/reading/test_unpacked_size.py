"""A small file that would unpack to a huge one is refused first."""

import io
import struct
import tarfile
import zipfile

import h5py
import numpy as np
import pytest
import scipy.io

from lcnn_jax import read_clip
from lcnn_jax.data.store.building import build_dataset
from lcnn_jax.errors import DataError
from tests.helpers.recordings import (
    write_matlab_73,
)
from tests.stored.scenes import room

_, DEPTH = room(20, 48, 64)


def unwritten_hdf5(path):
    with h5py.File(write_matlab_73(path), "r+") as file:
        frames = file.create_dataset("depth", (40, 8000, 8000), float, chunks=True, fillvalue=1)
        frames.attrs["MATLAB_class"] = np.bytes_("double")


def overstated_mat(path):
    scipy.io.savemat(path, {"d": np.ones((6, 7, 8), np.uint8)})
    path.write_bytes(
        path.read_bytes().replace(struct.pack("<3i", 6, 7, 8), struct.pack("<3i", 8000, 8000, 30))
    )


def cells_before_frames(path):
    scipy.io.savemat(path, {"a": np.empty((3, 5), object).astype(str).astype(object), "b": DEPTH})
    data = path.read_bytes().replace(struct.pack("<2i", 3, 5), struct.pack("<2i", 20_000, 20_000))
    path.write_bytes(data.replace(b"\x01\0\x01\0a", b"\x01\0\x01\0b"))


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.mat", unwritten_hdf5, "would unpack to"),
        ("a.h5", unwritten_hdf5, "would unpack to"),
        ("a.mat", overstated_mat, "would unpack to"),
        ("a.mat", cells_before_frames, "two variables of the same name"),
    ],
)
def test_a_small_file_that_would_fill_the_memory_is_refused(name, write, cause, tmp_path):
    write(tmp_path / name)
    with pytest.raises(DataError, match=f"{name}: .*{cause}"):
        read_clip(depth=tmp_path / name)


def sparse_tar(path):
    member = tarfile.TarInfo("a1_s1_t1_depth.mat")
    member.pax_headers = {"GNU.sparse.map": "0,0", "GNU.sparse.size": str(2**29)}
    with tarfile.open(path, "w:gz", format=tarfile.PAX_FORMAT) as tar:
        tar.addfile(member)


def linked_tar(path):
    with tarfile.open(path, "w:bz2") as tar:
        first = tarfile.TarInfo("a1_s1_t1_depth.mat")
        first.size = 2**24
        tar.addfile(first, io.BytesIO(bytes(first.size)))
        for take in range(2, 12):
            link = tarfile.TarInfo(f"a1_s1_t{take}_depth.mat")
            link.type, link.linkname = tarfile.LNKTYPE, first.name
            tar.addfile(link)


def zip_of_zeros(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a1_s1_t1_depth.mat", bytes(2**26 + 1))


@pytest.mark.parametrize(
    ("name", "write"),
    [("a.tar.gz", sparse_tar), ("a.tar.bz2", linked_tar), ("a.zip", zip_of_zeros)],
)
def test_a_small_archive_that_would_fill_the_disk_is_refused(name, write, tmp_path):
    write(tmp_path / name)
    with pytest.raises(DataError, match=f"{name}: its .* bytes would unpack to"):
        build_dataset("utd_mhad", [str(tmp_path / name)], data_dir=tmp_path / "built")
