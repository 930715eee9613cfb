"""Translate MaltParser's command line, for `pparse malt`."""
