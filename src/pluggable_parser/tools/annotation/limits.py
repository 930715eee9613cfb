"""Default limits of the annotation tools. `--help` imports this module, so it is lightweight."""

DEFAULT_MAX_SELECTED_LENGTH = 30
