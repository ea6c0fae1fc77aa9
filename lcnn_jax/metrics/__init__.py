"""The figures that summarise a model's answers."""
