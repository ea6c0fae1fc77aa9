"""Finds and reads built datasets. `data_builders` writes them."""
