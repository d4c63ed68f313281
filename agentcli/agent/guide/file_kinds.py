"""What a file is, by its path."""

import re

IS_CODE = re.compile(r"\.(?:py|[cm]?js|[jt]sx?|[ch]|cc|[ch]pp|rs|go|rb|java|sh)$")
IS_PLAIN_TEXT = re.compile(r"(?i:\.txt)$|(?:^|/)[A-Z_]+$")  # such as VERSION, but not Makefile
IS_MARKDOWN = re.compile(r"\.(?:mdx?|markdown)$", re.IGNORECASE)
IS_TEST = re.compile(r"(?:^|[/._-])(?:tests?|specs?)(?:[/._-]|$)", re.IGNORECASE)
IS_DOCUMENT = re.compile(r"\.(?:pdf|docx|pptx|ipynb)$", re.IGNORECASE)
OF_THE_PAST = re.compile(
    r"(?:^|/)(?:change(?:s|log)|history|news|archive|vendor|third.party)\b|\.(?:log|bak)$", re.IGNORECASE
)
