"""The built-in learners, one module for each, and the code that they share."""
