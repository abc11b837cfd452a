"""`fleet desktop`: computer use."""

import click


@click.group()
def desktop() -> None:
    """Let an agent see and use a screen."""
