"""Combine several parses of the same words into one tree."""
