"""Feature specs, and the conversion of parser states into feature ids.

`spec` loads lists of templates, and `template_language` parses each template into atoms.
`vocabulary` encodes the words of a batch as integers, `extraction` reads the value of every atom in
every state, and `index` maps combinations of those values to feature ids.
"""
