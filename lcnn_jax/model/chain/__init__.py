"""The head whose scores add up over steps, for clips of any length and any number of parts."""
