"""Finds everything that is wrong with a dataset, before any training."""
