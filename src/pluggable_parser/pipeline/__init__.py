"""The entry points `train`, `load` and `Parser`, and the model file."""
