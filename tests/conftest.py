import os
import shutil
import tempfile
from pathlib import Path

import jax
import pytest
from hypothesis import settings

import lcnn_jax
from tests.helpers import toy_data

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """All workers and their commands share caches, which are not the user's."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = os.environ["JAX_COMPILATION_CACHE_DIR"] = tempfile.mkdtemp()
        config.add_cleanup(lambda: shutil.rmtree(folder))
        os.environ["LCNN_CACHE_DIR"] = str(Path(folder, "lcnn"))
    jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])


def pytest_collection_modifyitems(items):
    """Quick files come last, so that the workers end together."""
    quick = ("builders", "checking", "data", "drawing", "preprocessing", "reading", "support")
    items.sort(key=lambda item: item.path.parent.name in quick)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("LCNN_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set LCNN_TEST_DATA to a folder of real data")
    return Path(folder)


@pytest.fixture(scope="session")
def toy_run(tmp_path_factory):
    """A finished run of `toy_data.SMALL`. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("toy") / "run"
    lcnn_jax.train(toy_data.dataset(), folder, **toy_data.SMALL)
    return folder
