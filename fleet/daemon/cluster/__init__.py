"""The hub's and a node's parts of the daemon."""
