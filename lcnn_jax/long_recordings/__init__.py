"""Labels a long recording: ticks -> motion -> pieces -> windows -> activities."""
