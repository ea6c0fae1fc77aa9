"""Comparing and editing runs."""

import json

import jax
import numpy as np


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.read_bytes() for path in files}


def assert_same_weights(first, second):
    jax.tree.map(np.testing.assert_array_equal, first.params, second.params)


def edit_description(folder, edit):
    stored = json.loads((folder / "run.json").read_text())
    edit(stored)
    (folder / "run.json").write_text(json.dumps(stored))
