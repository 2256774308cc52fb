import csv
import io
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastaeg.csvtext import protect
from fastaeg.errors import InputError, TableError
from fastaeg.studies.rating_tables import read_labels, read_ratings

CLEAN = "clip,valence,arousal\na,3.5,7\nb,1,9\na,5,2\n"
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("3.5", '"3,5"'),
        CLEAN.replace("\n", ",\n\n,,,\n"),
        "Valence and arousal, 2024,\nFile,export.csv\n,,\n" + CLEAN,
        CLEAN.replace("b,", "clip,valence,arousal\nb,"),
        CLEAN.replace("a,5", "a.mp3,5"),
        " AROUSAL (1-9), Song ID ,note,Mean valence\n7,a,x;y,3.5\n9, b,,1\n2,a ,,5\n",
        CLEAN.replace("clip", "id"),
    ],
)
def test_tables_as_people_save_them(write, text):
    ratings = read_ratings(write(text), scale=(1, 9))
    assert ratings.clips == ("a", "b")
    assert_array_equal(ratings.clip_index, [0, 1, 0])
    assert_array_equal(ratings.values, [[-0.375, 0.5], [-1, 1], [0, -0.75]])


def test_summaries_quadrants_and_ratings_read_together(write):
    paths = [
        write("clip,artist,valence_M,valence_SD,arousal_M,arousal_SD,N\na,x,4,1,2,.5,30\nb,y,3,NA,3,,1\n"),
        write("song,artist,quadrant\nc,X,Q3\n"),
        write("Rater,file,artist,valence,arousal\nAnn,a,x,1,5\n\nann,d,z,5,5\n"),
    ]
    ratings = read_ratings(paths, scale=(1, 5), group="Artist")
    assert_array_equal(ratings.values, [[0.5, -0.5], [0, 0], [-1, -1], [-1, 1], [1, 1]])
    assert_array_equal(ratings.sds[:2], [[0.5, 0.25], [0, 0]])
    assert_array_equal(ratings.counts, [30, 1, 10, 1, 1])
    assert_array_equal(ratings.censored, [0, 0, 1, 0, 0])
    assert (ratings.clips, ratings.groups) == (tuple("abcd"), tuple("xyxz"))
    assert ratings.listeners == ("", "", "", "Ann", "Ann")
    assert ratings.origins[::3] == (f"{paths[0]}, row 2", f"{paths[2]}, row 4")


def test_named_columns_override_the_usual_names(write):
    path = write("Study\nstim,valence,arousal\na,0.1,0.2\n")
    ratings = read_ratings(path, columns={"clip": "Stim", "valence": "arousal", "arousal": "valence"})
    assert_array_equal(ratings.values, [[0.2, 0.1]])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN, {}, "row 2, column 'valence': '3.5' is off the scale -1..1. State"),
        ("Title\n\n" + CLEAN, {"scale": (1, 7)}, "row 5, column 'arousal': '9' is off the scale 1..7"),
        ("clip,valence,arousal\n" + "a,0.2,0.9\n" * 20, {}, "may be 0..1 or -1..1"),
        ("clip,valence,arousal\na,0,NA\n", {}, "row 2, column 'arousal'.*missing"),
        ("clip,valence,arousal\n,0,0\n", {}, "row 2.*needs a clip"),
        ("clip,valence,arousal,note\na,0,0,\nb,0,1,0,\n", {}, "row 3 has 5 cells"),
        ("clip,valence,valence_mean,arousal\na,0,0,0\n", {}, "'valence' or 'valence_mean'"),
        ("song,file,valence,arousal\na,b,0,0\n", {}, "'song' or 'file'"),
        ("id,stim,valence,arousal\n1,b,0,0\n", {}, "no clip column"),
        ("clip,valence,quadrant\na,0,Q1\n", {}, "no arousal column"),
        ("clip,valence,arousal,valence_sd\na,0,0,0\n", {}, "no arousal_sd column"),
        ("clip,valence,arousal,valence_sd,arousal_sd\na,0,0,0,3\n", {}, "row 2.*cannot be an SD"),
        ("clip,valence,arousal,n\na,0,0,0\n", {}, "row 2.*number of listeners"),
        ("clip,mood\na,sad\nb,blue\n", {}, "row 3.*'blue' is not a quadrant"),
        ("clip,mood,by\na,sad,x\na,sad,y\n", {"group": "by"}, "row 3: clip 'a' has the group 'y'.*row 2"),
        ("clip,mood,by\na,sad,\n", {"group": "by"}, "row 2.*needs a group"),
        (CLEAN + "Average,3.2,6\n", {"scale": (1, 9)}, "row 5.*totals"),
        (CLEAN, {"group": "artist"}, "no column 'artist'"),
        (CLEAN, {"columns": {"valence": "val"}}, "no column 'val'"),
        (CLEAN, {"columns": {"energy": "arousal"}}, "not one of the roles"),
        (CLEAN, {"columns": {"valence": "arousal", "arousal": "Arousal"}}, "two roles"),
        (CLEAN, {"scale": (9, 1)}, "scale must be"),
        (CLEAN, {"scale": "19"}, "scale must be"),
    ],
)
def test_errors_name_the_cause(write, text, options, message):
    with pytest.raises(InputError, match=message):
        read_ratings(write(text), **options)


def test_a_table_given_twice_is_refused(write):
    with pytest.raises(TableError, match="twice"):
        read_ratings([write(CLEAN)] * 2, scale=(1, 9))


def test_labels(write):
    path = write("file;class;artist\na;Tense;x\nb;dreamy;y\na;tense;x\n")
    clips, labels, groups = read_labels(path, group="artist")
    assert (clips, labels, groups) == (("a", "b"), ("Tense", "dreamy"), ("x", "y"))
    assert read_labels(path, columns={"label": "artist"}).labels == ("x", "y")
    with pytest.raises(TableError, match=r"row 2: clip 'b' has the label 'sad', but 'dreamy' in .*row 3"):
        read_labels([path, write("clip,mood\nb,sad\n")])
    with pytest.raises(TableError, match="'class' or 'mood'"):
        read_labels(write("clip,class,mood\na,x,sad\nb,x,calm\n"))


@seeded
@given(
    rows=st.lists(
        st.tuples(
            st.text("ab1é=-'\",;\t\n ", min_size=1).filter(lambda t: t == t.strip()), *[st.floats(-1, 1)] * 2
        ),
        min_size=1,
        max_size=8,
    ),
    order=st.permutations(range(3)),
    delimiter=st.sampled_from(",;\t"),
    comma=st.booleans(),
    title=st.sampled_from(["", "\ufeff", "My study; part 1, final\n\n"]),
)
def test_any_export_reads_back_exactly(write, rows, order, delimiter, comma, title):
    cells = [("Clip", "Valence", "Arousal")]
    cells += [(protect(c), *(repr(x).replace(".", "," if comma else ".") for x in xs)) for c, *xs in rows]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([row[i] for i in order] for row in cells)
    ratings = read_ratings(write(title + text.getvalue()))
    assert [(ratings.clips[i], *v) for i, v in zip(ratings.clip_index, ratings.values, strict=True)] == rows


@seeded
@given(
    st.integers(0, len(CLEAN)),
    st.integers(0, 9),
    st.binary(max_size=4) | st.text(',;"\n.-e9 ').map(str.encode),
)
def test_damage_gives_valid_ratings_or_a_table_error(write, start, length, junk):
    with suppress(TableError):
        ratings = read_ratings(
            write(CLEAN[:start].encode() + junk + CLEAN[start + length :].encode()), scale=(1, 9)
        )
        assert len(ratings) and np.abs(ratings.values).max() <= 1


def test_deam(data):
    paths = [data / f"deam/static_annotations_songs_{songs}.csv" for songs in ("1_2000", "2000_2058")]
    first, second = (pd.read_csv(path, skipinitialspace=True) for path in paths)
    expected = np.vstack([first[["Valence", "Arousal"]], second[["Valence_Average", "Arousal_Average"]]])
    ratings = read_ratings(paths, scale=(1, 9))
    assert_allclose(ratings.values * 4 + 5, expected)
    assert ratings.listeners == (*first.workerID, *second.WorkerId)
    assert ratings.n_clips == len(read_ratings(data / "deam/continuous_song_means.csv")) == 1802
    means = read_ratings(data / "deam/static_annotations_averaged_songs_1_2000.csv", scale=(1, 9))
    assert_allclose(means.sds[0] * 4, [0.94, 0.63])


def test_musifeast_and_4q(data):
    ratings = read_ratings(
        [data / "musifeast/ratings.csv", data / "4q/labels.csv"], scale=(1, 5), group="split"
    )
    assert (len(ratings), ratings.censored.sum(), set(ratings.groups)) == (1256, 900, {"train", "test"})
    assert_allclose(ratings.values[0] * 2 + 3, [3.5882, 2.5])
    assert read_labels(data / "4q/labels.csv").labels == tuple(pd.read_csv(data / "4q/labels.csv").mood)


def test_a_group_is_the_same_however_its_number_is_written(tmp_path):
    (tmp_path / "r.csv").write_text("clip,valence,arousal,artist\na,0,0,1\nb,0,0,1.0\nc,0,0,1.5\n")
    assert read_ratings(tmp_path / "r.csv", group="artist").groups == ("1", "1", "1.5")


def test_listeners_with_other_digits_stay_apart(tmp_path):
    (tmp_path / "r.csv").write_text("clip,valence,arousal,listener\na,0,0,007\na,0,0,7\n")
    assert read_ratings(tmp_path / "r.csv").listeners == ("007", "7")
