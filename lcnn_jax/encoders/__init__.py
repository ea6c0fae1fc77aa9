"""Networks that turn prepared input into features."""
