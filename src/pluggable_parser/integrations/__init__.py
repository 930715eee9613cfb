"""Adapters for spaCy and for the command line of MaltParser."""
