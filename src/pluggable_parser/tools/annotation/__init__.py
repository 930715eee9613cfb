"""Treebank annotation tools: select sentences to annotate, and find annotation errors."""
