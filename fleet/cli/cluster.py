import click


@click.command()
def join() -> None:
    """Run this machine's workers for a hub."""


@click.command()
def nodes() -> None:
    """Show the hub's nodes."""
