"""The model file: its format, migrations and training record."""
