"""The fleet as an agent for editors."""
