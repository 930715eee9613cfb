"""Check for optional dependencies before importing them, to report which extra to install."""

from importlib.util import find_spec

from pluggable_parser.errors import UserError, make_missing_extra_error


def require_torch(error_type: type[UserError] = UserError) -> None:
    """Raise `error_type` if torch is not installed."""
    if find_spec("torch") is None:
        raise error_type(str(make_missing_extra_error("the pointer network", "torch")))


def require_encoder(error_type: type[UserError], *, adapters: bool) -> None:
    """Raise `error_type` unless transformers and, for `adapters`, peft are installed."""
    packages = ["transformers", "peft"] if adapters else ["transformers"]
    if not all(map(find_spec, packages)):
        raise error_type(str(make_missing_extra_error("a pretrained encoder", "encoder")))


def supports_int8() -> bool:
    """Return whether onnx and onnxruntime are installed.

    The `encoder` extra omits onnxruntime on the Python versions for which it has no build.
    """
    return all(map(find_spec, ["onnx", "onnxruntime"]))
