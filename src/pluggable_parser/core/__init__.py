"""Infrastructure that is not specific to parsing: arrays, files, registries and parameters."""
