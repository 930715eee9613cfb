"""Trace how a tree is built, move by move, and which features decided each move."""
