import numpy as np
import pandas as pd
import pytest

from demarcate.io import tables


@pytest.mark.parametrize(("unit", "encoding"), [("pixel", "utf-8"), ("µm", "utf-8-sig")])
def test_a_table_is_written_as_pandas_would_but_for_formulas(tmp_path, monkeypatch, unit, encoding):
    monkeypatch.setattr(tables, "_ROWS", 2)
    table = pd.DataFrame(
        {
            "id": [1, 2, 10**12],
            "area": [1 / 3, np.nan, -np.inf],
            "mean": np.float32([0.1, 2, 1e-9]),
            "count": pd.array([1, None, 3], "Int64"),
            "kept": [True, False, True],
            "name": ["=1+1", None, 'a, "b"'],
            "unit": unit,
        }
    )
    tables.write_table(tmp_path / "a.csv", table)
    safe = table.replace({"name": {"=1+1": "'=1+1"}})
    expected = safe.to_csv(index=False, float_format="%.10g", lineterminator="\r\n")
    assert (tmp_path / "a.csv").read_bytes() == expected.encode(encoding)
