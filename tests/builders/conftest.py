import pytest


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    """Keeps builds out of the user's own data folder."""
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "builds"))
    return tmp_path / "builds"


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").mkdir()
    return tmp_path / "source"
