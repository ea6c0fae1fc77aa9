"""One TFDS builder per named dataset."""
