"""The commands about tasks that bring their own source and settings."""
