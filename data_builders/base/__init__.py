"""What every builder shares: finding source files, and writing a TFDS build."""
