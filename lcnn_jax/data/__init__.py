"""From files to clips, datasets and prepared arrays."""
