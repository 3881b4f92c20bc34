import numpy as np
import pandas as pd
import pytest

from demarcate.io import tables


@pytest.mark.parametrize(("unit", "encoding"), [("pixel", "utf-8"), ("µm", "utf-8-sig")])
def test_a_table_has_ten_digits_and_no_formulas(tmp_path, unit, encoding):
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
    assert (tmp_path / "a.csv").read_bytes() == (
        "id,area,mean,count,kept,name,unit\r\n"
        f"1,0.3333333333,0.1000000015,1,True,'=1+1,{unit}\r\n"
        f"2,,2,,False,,{unit}\r\n"
        f'1000000000000,-inf,9.999999717e-10,3,True,"a, ""b""",{unit}\r\n'
    ).encode(encoding)
