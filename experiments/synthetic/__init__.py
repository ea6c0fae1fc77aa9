"""Clips and recordings that are generated from real ones."""
