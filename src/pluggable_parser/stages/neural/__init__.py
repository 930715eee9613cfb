"""The pointer network parser. This is the only package that imports torch."""
