"""The commands about the link to other machines."""
