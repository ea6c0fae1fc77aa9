"""Plumbing that knows nothing of clips or models: files, threads, progress and devices."""
