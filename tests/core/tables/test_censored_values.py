"""A value that is known only by its limit keeps its sign, and an exact value of up to 10 decimals gains none."""

import numpy as np
import pandas as pd
import pytest
from tests.tables import to_source

from triway.common.censored_values import find_censored
from triway.common.number_format import format_censored


@pytest.mark.parametrize("text", ["<5", ">6", "≤0.003", "≥120.5", "<0", ">1000000"])
def test_a_censored_value_is_shown_as_it_was_typed(text):
    table = to_source(pd.DataFrame({"ID": ["A", "B", "C"], "Level": [text, "1.5", "2.5"]})).read()
    assert format_censored(table.frame["Level"][0]) == text


@pytest.mark.parametrize("decimals", [8, 9, 10])
def test_an_exact_value_with_many_decimals_is_not_censored(decimals):
    steps = np.arange(1, 30_000) / 10**decimals
    for base in (0, 0.12345, 75):
        assert not find_censored(np.concatenate([base + steps, base - steps]).round(decimals)).any()
