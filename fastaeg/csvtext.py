"""Keep users' text from running as a formula when a CSV is opened in a spreadsheet."""

import re

# Apostrophes already in front are part of the pattern, which makes the escape reversible.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def protect(text: str) -> str:
    """Put an apostrophe before text that starts like a formula. For text cells only, not numbers."""
    return "'" + text if _FORMULA.match(text) else text


def unprotect(text: str) -> str:
    """The exact inverse of `protect`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
