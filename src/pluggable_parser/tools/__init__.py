"""Tools that use trained parsers: annotation, voting and explanation."""
