"""Learning curves: run an experiment's grid, and write its tables, plots and report."""
