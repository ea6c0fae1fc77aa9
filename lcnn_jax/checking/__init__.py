"""Finds everything that is wrong with a dataset, before any training."""

from lcnn_jax.checking.audit import check
from lcnn_jax.checking.report import Report

__all__ = ["Report", "check"]
