"""The named choices among the settings. The command reads them without importing JAX."""

from typing import Literal

Preset = Literal["lite", "paper", "resnet18"]
Channel = Literal["grey", "colour", "depth"]
DropoutPlace = Literal["inputs", "outputs"]
Precision = Literal["highest", "tensorfloat32", "bfloat16"]
Loss = Literal["softmax", "svm", "radius_margin", "radius_margin_l2"]
Objective = Literal["algorithm1", "per_class"]
Optimizer = Literal["sgd", "adamw"]
Schedule = Literal["constant", "one_cycle"]

DEFAULT_PRESET: Preset = "lite"
