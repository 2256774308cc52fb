import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastaeg.errors import TableError
from fastaeg.studies.decimals import NumberReader


def read(cells, delimiter=";"):
    reader = NumberReader(delimiter)
    values = reader.read(cells, "cell {}".format)
    reader.check_marks()
    return values


def test_spellings():
    assert_array_equal(
        read(["1,5", " \u22122 ", "1E-1", "\uff13", "", "NA"]), [1.5, -2, 0.1, 3, np.nan, np.nan]
    )
    assert_array_equal(read(["1,234", "2"]), [1.234, 2])
    assert_array_equal(read(["1,234", "0,125"], ","), [1.234, 0.125])
    assert_array_equal(read(["1.234", "2"], ","), [1.234, 2])


@pytest.mark.parametrize("cell", ["inf", "1e999", "1_0", "1.234,5", "#DIV/0!", "50%"])
def test_other_text_is_refused(cell):
    with pytest.raises(TableError, match=r"cell 1.*not a finite number"):
        read(["1", cell])


@pytest.mark.parametrize(
    ("cells", "delimiter"), [(["2", "1,234"], ","), (["0.5", "1,234"], ";"), (["0,5", "1.234"], ";")]
)
def test_possible_thousands_are_refused(cells, delimiter):
    with pytest.raises(TableError, match=r"cell 1.*thousands"):
        read(cells, delimiter)
