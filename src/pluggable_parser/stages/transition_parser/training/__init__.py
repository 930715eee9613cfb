"""Training: from gold trees to fitted classifiers. Read `oracle.py`, then `imitation.py`."""
