"""The parts of `experiments.speed`: the PyTorch peer, the cases, and how they are measured."""
