"""Decoding: greedy and beam search, arc labelling, arc constraints and confidence."""
