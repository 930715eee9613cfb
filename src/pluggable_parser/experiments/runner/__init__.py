"""Plan, execute and store training runs, for both learning curves and tuning."""
