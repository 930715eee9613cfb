"""The built-in feature specs: one directory per transition system, and the shared specs."""
