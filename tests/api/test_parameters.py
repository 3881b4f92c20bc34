"""A Python function and its command take the same options, with the same defaults and checks."""

import inspect
from typing import Literal, get_args, get_origin, get_type_hints

import numpy as np
import pytest
import tifffile

import demarcate
from demarcate.commands.catalogue import commands
from demarcate.options.measuring import MeasureKeywords, Measures, MeasuringOptions

OF_OBJECTS = {"stack", "counts", "ellipses", "cut_mask", "by_region"}
NOT_IN_PYTHON = {
    "split": OF_OBJECTS | {"clumps", "threshold", "channel", "shape_only"},
    "segment": OF_OBJECTS,
    "measure": {"objects", "stack"},
    "track": {"image", "plot", "by_region"},
    "classify": {"regions", "stack", "same_classes", "save_model", "replace_model"},
    "train": {"stack", "out"},
    "evaluate": {"out"},
}
"""What picks from a file, or asks for one. docs/python.md says what stands in for each."""
ONLY_IN_PYTHON = {
    "split": {"mask", "use_image", "channel_masks"},
    "segment": {"image", "within"},
    "measure": {"labels"},
    "track": {"masks", "images", "interval", "corrections", "edits"},
    "classify": {"image", "mask"},
    "train": {"images"},
    "evaluate": set(),
}
"""Beside `spacing` and `channel_axis`, which a file states itself."""


def parameters(name):
    """The default and the type of each keyword."""
    function = getattr(demarcate, name)
    own, types = dict(inspect.signature(function).parameters), get_type_hints(function)
    found = {key: (each.default, types[key]) for key, each in own.items() if key != "measures"}
    if "measures" in own:
        kinds = get_type_hints(MeasureKeywords)
        found |= {key: (default, kinds[key]) for key, default in vars(Measures()).items()}
    return found


def test_every_command_of_the_shell_is_a_function():
    assert {c.name for c in commands().values() if not c.imagej_only} == set(NOT_IN_PYTHON)
    assert set(vars(Measures())) == set(MeasuringOptions.model_fields) - {"by_region"}


@pytest.mark.parametrize("name", NOT_IN_PYTHON)
def test_names_defaults_and_choices_agree(name):
    python, options = parameters(name), commands()[name].options.model_fields
    assert options.keys() - python.keys() == NOT_IN_PYTHON[name]
    assert python.keys() - options.keys() - {"spacing", "channel_axis"} == ONLY_IN_PYTHON[name]
    for key in python.keys() & options.keys():
        (default, kind), declared = python[key], options[key]
        assert (None if default in ((), inspect.Parameter.empty) else default) == declared.default
        if get_origin(declared.annotation) is Literal:
            assert get_args(kind) == get_args(declared.annotation), key


@pytest.mark.parametrize("name", NOT_IN_PYTHON)
def test_a_value_out_of_range_is_refused_by_both_before_any_work(name):
    model, refused = commands()[name].options, 0
    needed = {
        key: None
        for key, (default, _) in parameters(name).items()
        if default is inspect.Parameter.empty
    }
    for key in parameters(name).keys() & model.model_fields.keys() - {"count"}:
        declared = model.model_fields[key]
        bounded = any(hasattr(limit, end) for limit in declared.metadata for end in ("ge", "gt"))
        if bounded or get_origin(declared.annotation) is Literal:
            with pytest.raises(demarcate.InputError, match=f"'{key}' cannot be -999"):
                model.parse({key: -999})
            with pytest.raises(demarcate.InputError, match=f"{key} cannot be -999"):
                getattr(demarcate, name)(**needed, **{key: -999})
            refused += 1
    assert refused > 1


def test_an_option_that_python_lacks_is_not_ignored(pair_mask):
    with pytest.raises(TypeError, match="'stack'"):
        demarcate.split(pair_mask, stack="slices")


def test_numpy_scalars_are_numbers(pair_mask):
    given = {"seed": np.int64(1), "splitting": np.float32(0), "exclude_border": np.True_}
    assert len(demarcate.split(pair_mask, **given)) == 3


@pytest.mark.parametrize("chunks", [(), ("--chunk-size", 32)])
def test_segment_takes_counts_and_seeds_in_the_shell(shell, tmp_path, pair_mask, chunks):
    image = np.random.default_rng(0).normal(50 + pair_mask / 2, 5).astype(np.uint8)
    dots, seeds = np.zeros_like(image), [(17, 31), (20, 13), (22, 46)]
    dots[*np.transpose(seeds)] = 255
    for name, pixels in (("cells.tif", image), ("dots.tif", dots)):
        tifffile.imwrite(tmp_path / name, pixels)
    for flag, keywords, count in [
        (("--count", 1), {"count": 1}, 2),
        (("--seeds", tmp_path / "dots.tif"), {"seeds": seeds}, 4),
    ]:
        out = tmp_path / flag[0][2:]
        assert shell("segment", tmp_path / "cells.tif", "--out", out, *flag, *chunks)[0] == 0
        labels = demarcate.read(next((out / "labels").iterdir())).frame(0).squeeze()
        assert labels.max() == count
        assert np.array_equal(labels, demarcate.segment(image, **keywords).labels)
