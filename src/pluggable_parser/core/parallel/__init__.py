"""Run work on threads, processes and Dask clusters."""
