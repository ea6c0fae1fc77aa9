"""Learning a model into a run folder."""
