"""One module per experiment: run each with `python -m experiments.NAME`."""
