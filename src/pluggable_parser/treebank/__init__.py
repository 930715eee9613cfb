"""The in-memory treebank, and the code that reads, writes and validates it."""
