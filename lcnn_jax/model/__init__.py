"""The model as pure functions of parameters, arrays and a config."""
