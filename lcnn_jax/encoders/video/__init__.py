"""The `video` encoder: a pretrained network on key frames, and optical flow at every step."""
