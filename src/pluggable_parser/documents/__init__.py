"""Documents, sentences and words as views of columnar batches."""
