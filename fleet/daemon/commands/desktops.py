"""The commands about workers' screens."""
