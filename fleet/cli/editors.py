"""`fleet acp`."""

import click


@click.command()
def acp() -> None:
    """Be the agent of an editor, over the Agent Client Protocol."""
    raise click.ClickException("This version cannot serve an editor yet.")
