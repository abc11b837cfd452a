"""Computer use."""
