"""Messages about the first use of a treebank. Unlike others, Python shows them by default."""

import logging

from pluggable_parser.core.progress import Progress

_package_logger = logging.getLogger("pluggable_parser")


def is_verbose() -> bool:
    """Return False if `--quiet` or the application has raised the package's log level."""
    return _package_logger.level <= logging.INFO


def log_notice(message: str) -> None:
    """Log `message`: as a warning, which Python prints, unless the package's level is set."""
    level = logging.INFO if _package_logger.level else logging.WARNING
    logging.getLogger(__name__).log(level, "%s", message)


def make_progress() -> Progress:
    return Progress(is_verbose())


def format_source(source: dict[str, str]) -> str:
    """Return the licence and credit in `source`, a result of `Reference.describe_source`."""
    template = "{name}, UD {release}. Licence: {licence}. Credit: {credit}. See {url}"
    return template.format_map(source)
