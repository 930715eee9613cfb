"""Migrate the content of an older model file to the current format, one version at a time."""

from typing import Any

from pluggable_parser.core.arrays import SerializedState

_KERNEL_MACHINE = "pluggable_parser.classifiers.libsvm:KernelMachine"


def _migrate_version_1(old_state: SerializedState) -> SerializedState:
    """Migrate `old_state` from version 1, which had a single parser and no configuration."""
    training, state = old_state["training"], old_state["model"]
    state["checks"] = old_state["expectations"] | {"words": training["words"]}
    state["calibration"], state["dev"] = old_state["calibration"], training.pop("dev", None)
    if dev := state["dev"]:
        dev["word_count"], dev["sentence_count"] = dev.pop("words"), dev.pop("sentences")
    name = {"transition": "transition-parser", "pointer": "pointer-network"}[old_state["engine"]]
    options = "classifier", "settings", "system", "pseudo_projective", "explore", "seed"
    config = {key: training[key] for key in options if key in training}
    if name == "transition-parser":
        config |= {"features": state["spec"]["name"], "beam": state["beam"]}
        if state["system"]["name"] == "covington":
            state["system"] = {"name": "covington-1"}
        state["scale"] = state.pop("sharpness") or None
        state["classifiers"] = {
            decision: _migrate_class_references(classifier) | {"settings": {}}
            for decision, classifier in state.pop("decisions").items()
        }
    else:
        state["morphology"], state["settings"]["int8"] = None, False
        if encoder := state["encoder"]:
            encoder |= dict.fromkeys(["revision", "layers", "adapters"])
            encoder |= {"space_before": False, "int8": False}
    training |= {"config": config, "tag_column": old_state["expectations"]["tag_column"]}
    return {"training": training, "stages": [{"class": {"name": name}, "state": state}]}


def _migrate_class_references(value: Any) -> Any:
    """Replace version 1's kernel machine import path and nested-model key `whole` in `value`."""
    if isinstance(value, list):
        return [_migrate_class_references(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("path") == _KERNEL_MACHINE:
        return {"name": "kernel-machine"}
    renamed_keys = {"whole": "arrays"} if "class" in value else {}
    return {
        renamed_keys.get(key, key): _migrate_class_references(item) for key, item in value.items()
    }


def _migrate_version_2(old_state: SerializedState) -> SerializedState:
    """Version 3 adds fields to the segmenter, which are empty in an older model.

    It also adds a stage, the tag dictionary's `max_xpos_classes`, and the `training` keys
    `malt_output_charset` and `treebanks`, all of which are optional.
    """
    for stage in old_state["stages"]:
        if stage["class"] in ({"name": "segmenter"}, {"name": "encoder-segmenter"}):
            word_types = {
                "truecaser": {"spellings": []},
                "abbreviations": [],
                "words": [],
                "tags": [],
            }
            stage["state"]["plain_contexts"] = []
            stage["state"]["cutter"] |= {"word_types": word_types, "token_classes": []}
            if expander := stage["state"]["expander"]:
                expander["unreliable_edits"] = []
    return old_state


# `MIGRATIONS[version]` converts the content of a file of that version to the next version.
MIGRATIONS = {1: _migrate_version_1, 2: _migrate_version_2}
