import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastaeg.csvtext import protect, unprotect


@pytest.mark.parametrize(
    "text", ["=1+1", "+44.mp3", "-x.mp3", "@home", "\tx", "\rx", " =1", "\uff1d1", "'=1"]
)
def test_formulas_get_an_apostrophe(text):
    assert protect(text) == "'" + text


@pytest.mark.parametrize("text", ["", "song.mp3", "a=b", "'Round Midnight", "'"])
def test_other_text_is_left_alone(text):
    assert protect(text) == unprotect(text) == text


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("'=+-@ \t\na") | st.text())
def test_unprotect_inverts_protect(text):
    assert unprotect(protect(text)) == text
