"""The benchmark's one error, in a module that loads neither JAX nor PyTorch."""


class BenchmarkError(Exception):
    """A fair comparison is not possible. The message says why."""
