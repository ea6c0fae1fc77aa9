"""Configs, heads and inference, as pure functions of `(params, inputs, config)`."""
