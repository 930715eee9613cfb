"""Tree search with the core of Grew's request language."""
