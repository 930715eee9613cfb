"""Everything in `pp.*` can be inspected and is documented."""

import dataclasses
import inspect
import pydoc
import re

import pytest

import pluggable_parser as pp
from pluggable_parser.stages.options import ParseOptions


def collect_public_callables():
    """Return the public functions and methods of `pp.*` that this package defines, by name."""
    callables = {}
    for name in pp.__all__:
        value = getattr(pp, name)
        if not inspect.isclass(value):
            callables[name] = value
            continue
        for method_name, method in inspect.getmembers(value, inspect.isroutine):
            module = getattr(method, "__module__", None) or ""
            is_property = inspect.ismethoddescriptor(method)  # `functools.cached_property`
            if module.startswith(pp.__name__) and not (method_name.startswith("_") or is_property):
                callables[f"{name}.{method_name}"] = method
    return callables


PUBLIC_CALLABLES = collect_public_callables()


def test_functions_and_methods_are_collected():
    expected = {"train", "register_stage", "Parser.parse_text", "Stage.restore"}
    assert expected <= PUBLIC_CALLABLES.keys()


@pytest.mark.parametrize("name", pp.__all__)
def test_signatures_can_be_inspected(name):
    """An annotation that is imported only under TYPE_CHECKING would raise a NameError."""
    value = getattr(pp, name)
    for function in filter(inspect.isfunction, [value, *vars(value).values()]):
        assert isinstance(inspect.signature(function), inspect.Signature)


@pytest.mark.parametrize("name", PUBLIC_CALLABLES)
def test_docstring_describes_every_parameter_and_has_an_example(name):
    function = PUBLIC_CALLABLES[name]
    docstring = inspect.getdoc(function) or ""
    documented_parameters = set(re.findall(r"^ +\*{0,2}(\w+):", docstring, re.MULTILINE))
    assert inspect.signature(function).parameters.keys() - {"self"} <= documented_parameters
    assert ">>> " in docstring


@pytest.mark.parametrize("name", [*pp.__all__, *(name for name in PUBLIC_CALLABLES if "." in name)])
def test_docstring_refers_only_to_exported_names(name):
    docstring = inspect.getdoc(PUBLIC_CALLABLES.get(name) or getattr(pp, name)) or ""
    assert set(re.findall(r"\bpp\.(\w+)", docstring)) <= set(pp.__all__)


@pytest.mark.parametrize(
    ("name", "options_class"), [("Parser", ParseOptions), ("train", pp.TrainingConfig)]
)
def test_help_lists_every_option(name, options_class):
    help_text = pydoc.render_doc(getattr(pp, name), renderer=pydoc.plaintext)
    help_text = " ".join(re.sub(r"(?m)^ \|", "", help_text).split())
    for field in dataclasses.fields(options_class):
        description = " ".join(field.metadata["help"].split())
        assert f"`{field.name}={field.default!r}`: {description}" in help_text
