"""The `pose` encoder: people in depth frames, and their joints in 3D."""
