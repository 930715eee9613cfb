"""The `Stage` and `Trainer` interfaces, the code that all stages share, and the built-in stages."""
