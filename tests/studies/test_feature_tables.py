import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastaeg.errors import TableError
from fastaeg.studies.feature_tables import read_features


@pytest.mark.parametrize(
    "text",
    [
        "clip,x,y\na,1.5,2\nb,,4\n",
        "Features\n\nx;y;Song ID\n1,5;2;a\nNaN;4;b\n",
        "clip,x,y\na,1.5,2\nfailed,,\nb,,4\n",
        ",x,y\na,1.5,2\nb,,4\n",
        "Features,,\nrecording,x,y\na,1.5,2\nb,,4\n",
        ",file,genre,artist_id,x,y\n0,a,pop,7,1.5,2\n1,b,rock,8,,4\n",
    ],
)
def test_layouts(write, text):
    clips, names, matrix = read_features(write(text))
    assert (clips, names) == (("a", "b"), ("x", "y"))
    assert_array_equal(matrix, [[1.5, 2], [np.nan, 4]])


def test_wide_embeddings_from_pandas(write, rng):
    frame = pd.DataFrame(rng.normal(size=(3, 8000)), index=list("abc"))
    clips, names, matrix = read_features(write(frame.to_csv()))
    assert (clips, names[-1]) == (tuple("abc"), "7999")
    assert_array_equal(matrix, frame)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("clip,x\na,1\nb,oops\nc,3\n", "row 3, column 'x': 'oops'"),
        ("clip,x\na,1\na,2\n", "row 3.*already has features in row 2"),
        ("clip,x\na,1\n,2\n", "row 3.*needs a clip"),
        ("clip,x,y\na,1,(3)\nb,2,(4)\n", "row 2, column 'y'"),
        ("clip,x,y\na,1,3 dB\nb,2,-inf\nc,3,#DIV/0!\n", "row 2, column 'y'"),
        ("clip,x\na,1\nb,2\nTotal,3\n", "row 4.*totals"),
        ("x,y\n1,2\n", "named like 'clip'"),
        ("clip,genre\na,pop\n", "no column of numbers"),
        ("a,0.5,0.25\nb,1,2\n", "looks like data"),
        ("x,y\na,0.5,0.25\nb,1,2\n", "looks like data"),
    ],
)
def test_refusals(write, text, message):
    with pytest.raises(TableError, match=message):
        read_features(write(text))


@pytest.mark.parametrize("name", ["deam/opensmile_song_means.csv", "musifeast/mirtoolbox.csv"])
def test_real_tables_agree_with_pandas(data, name):
    frame = pd.read_csv(data / name, index_col=0)
    clips, names, matrix = read_features(data / name)
    assert (clips, names) == (tuple(map(str, frame.index)), tuple(frame.columns))
    assert_allclose(matrix, frame)
