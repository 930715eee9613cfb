"""Readers and writers of CoNLL-U and the related file formats."""
