"""Datasets kept in TFDS: one example format, and the machinery that every builder shares."""
