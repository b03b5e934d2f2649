from types import SimpleNamespace

import pytest

from geomml._core import text


@pytest.mark.parametrize(
    ("system", "line"),
    [("posix", "geomml 'my data\\t.csv' 'R&D' -k 3 a,b"), ("nt", 'geomml "my data\\t.csv" "R&D" -k 3 "a,b"')],
)
def test_a_command_is_quoted_for_the_systems_shell(system, line, monkeypatch):
    monkeypatch.setattr(text, "os", SimpleNamespace(name=system))
    assert text.command_line("geomml", "my data\\t.csv", "R&D", "-k", "3", "a,b") == line
