"""`python -m lcnn_jax` is the `lcnn` command."""

from lcnn_jax.command.main import main

if __name__ == "__main__":
    raise SystemExit(main())
