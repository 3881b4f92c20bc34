"""The text of macro options."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from demarcate import InputError
from demarcate.catalogue import commands
from demarcate.imagej import macro, settings
from demarcate.imagej.folder import folder_options
from demarcate.imagej.outputs import output_options
from demarcate.splitting.options import SplitOptions

awkward = st.text(st.sampled_from("[]'\"\\&= \n\taé😀")) | st.text()


@given(st.dictionaries(st.sampled_from(["image", "seeds", "table"]), awkward | st.just(True)))
def test_any_text_comes_back_as_it_went(values):
    text = macro.compose(values)
    assert text.isascii()
    assert macro.parse(text) == values


@given(awkward)
def test_any_text_is_parsed_or_refused_in_one_line(text):
    try:
        values = macro.parse(text)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert bool(values) == bool(text.strip())


def test_imagejs_own_ways_to_write_a_value():
    values = macro.parse("a=[x [1] y] b='p q' c=&title d= e", {"title": "]"}.get)
    assert values == {"a": "x [1] y", "b": "p q", "c": "]", "d": "", "e": True}
    with pytest.raises(InputError, match="'a' is given twice"):
        macro.parse("a=1 a=2")


def test_a_decimal_comma_is_taken_unless_it_may_mark_thousands():
    assert settings.check(SplitOptions, {"diameter": "12,5"}).diameter == 12.5
    assert settings.check(SplitOptions, {"diameter": "0,125"}).diameter == 0.125
    with pytest.raises(InputError, match="min_size"):
        settings.check(SplitOptions, {"min_size": "1,000"})


@pytest.mark.parametrize("command", commands().values(), ids=commands())
def test_no_option_of_a_command_has_the_name_of_one_of_imagejs(command):
    taken = {*output_options(command).model_fields, *folder_options().model_fields}
    assert not taken & set(command.options.model_fields)
