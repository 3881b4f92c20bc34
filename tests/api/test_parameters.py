"""A Python function and its command take the same options, with the same defaults and checks."""

import inspect
from typing import Literal, get_origin

import numpy as np
import pytest
import tifffile

import demarcate
from demarcate.catalogue import commands
from demarcate.core.options import plain_options

FUNCTIONS = [command.name for command in commands().values() if not command.imagej_only]


def parameters(name):
    """The default and the type of each keyword."""
    signature = inspect.signature(getattr(demarcate, name))
    return {key: (each.default, each.annotation) for key, each in signature.parameters.items()}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_plain_option_is_a_keyword_with_its_default_and_help(name):
    python, options = parameters(name), commands()[name].options
    # Python turns `shape_only` round, and keeps a model by passing it on.
    for key in plain_options(options).keys() - {"shape_only", "same_classes", "replace_model"}:
        default = None if python[key][0] == () else python[key][0]
        assert default == options.model_fields[key].default, key
        assert key in getattr(demarcate, name).__doc__


@pytest.mark.parametrize("name", FUNCTIONS)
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


def test_an_unknown_keyword_is_not_ignored(pair_mask):
    with pytest.raises(TypeError, match="'diametre'"):
        demarcate.split(pair_mask, diametre=9)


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
