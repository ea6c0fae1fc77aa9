"""Scoring a run, and cross-validating its settings."""
