"""Transition systems: one module per system, built on a shared state and a shared parse loop.

Read `state`, `system` and `arc_standard` first, then `parse_loop`.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from pluggable_parser.core.registry import Registry
from pluggable_parser.errors import UserError

if TYPE_CHECKING:
    from pluggable_parser.transitions.system import TransitionSystem

DEFAULT_SYSTEM = "arc-eager"

# Maps MaltParser's algorithm names to the names of the equivalent systems.
SYSTEM_ALIASES = {
    "nivreeager": "arc-eager",
    "nivrestandard": "arc-standard",
    "stackproj": "arc-standard",
    "stacklazy": "swap",
    "covnonproj": "covington",
}

SYSTEMS = Registry(
    "transition system",
    group="pluggable_parser.systems",
    built_in={
        "arc-eager": f"{__name__}.arc_eager:ArcEager",
        "arc-standard": f"{__name__}.arc_standard:ArcStandard",
        "arc-hybrid": f"{__name__}.arc_hybrid:ArcHybrid",
        "swap": f"{__name__}.swap:Swap",
        "stackeager": f"{__name__}.swap:EagerSwap",
        "covington": f"{__name__}.covington:Covington",
        "covproj": f"{__name__}.covington:ProjectiveCovington",
        "planar": f"{__name__}.planar:Planar",
        "2planar": f"{__name__}.two_planar:TwoPlanar",
        "left-to-right": f"{__name__}.left_to_right:LeftToRight",
    },
    internal={"covington-1": f"{__name__}.covington_format_1:LegacyCovington"},
)


def register_system[Class: type](name: str) -> Callable[[Class], Class]:
    """Return a decorator that registers a subclass of `TransitionSystem` as `name`.

    Args:
        name: The value of the `system` option that selects the class.

    Returns:
        A class decorator, which returns the class unchanged.

    Raises:
        UserError: If `name` is empty or contains a colon.

    Example:
        >>> import pluggable_parser as pp
        >>> from pluggable_parser import sample
        >>> from pluggable_parser.transitions.arc_standard import ArcStandard
        >>> @pp.register_system("my-standard")
        ... class MyStandard(ArcStandard):
        ...     pass
        >>> pp.train(sample.TRAIN, system="my-standard", sentences=30).info["system"]
        'my-standard'
    """
    return SYSTEMS.register(name)


def make_system(name: str) -> TransitionSystem:
    """Instantiate the system called `name`: a registered name, an alias or an import path."""
    from pluggable_parser.transitions.system import TransitionSystem

    system_class = SYSTEMS.find_class(SYSTEM_ALIASES.get(name, name))
    if not issubclass(system_class, TransitionSystem):
        raise UserError(f"system {name!r} is not a subclass of TransitionSystem")
    return system_class()
