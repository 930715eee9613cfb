"""Experiments that train many models: learning curves and hyperparameter tuning."""
