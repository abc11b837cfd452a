"""The link between machines, over NATS JetStream."""
