"""Labelled clips: manifests, class folders, generated ones and built datasets."""
