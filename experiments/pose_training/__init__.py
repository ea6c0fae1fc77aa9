"""Draws depth scenes, and trains the `pose` encoder on them. No recording takes part."""
