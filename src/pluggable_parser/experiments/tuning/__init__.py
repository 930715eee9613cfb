"""Search for the best feature spec, settings, transition system and encoding for a treebank."""
