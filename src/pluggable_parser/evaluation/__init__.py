"""Evaluation of parses: alignment, scores, error analysis and significance tests."""
