"""The stages before the parser: from raw text to words with tags and lemmas."""
