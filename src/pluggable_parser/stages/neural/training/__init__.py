"""Train the pointer network."""
