"""What is stored of a training run, and the model that is loaded from it."""
