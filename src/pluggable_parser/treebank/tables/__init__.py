"""Read and write CSV, TSV, JSON Lines and Parquet. Import these lazily: they load pyarrow."""
