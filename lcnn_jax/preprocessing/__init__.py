"""From a `Clip` to the array that a model takes, and what can be told of a clip without one."""
