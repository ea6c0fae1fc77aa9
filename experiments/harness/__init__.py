"""What the experiments share: planning runs, training them, and reporting on them."""
