"""Learning, and the run folder that records it."""
