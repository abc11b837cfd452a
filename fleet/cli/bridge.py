"""`fleet bridge`."""

import click


@click.group()
def bridge() -> None:
    """Run the fleet from a browser, a phone or a script."""
