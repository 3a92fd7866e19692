import pytest

from tools.mutants import MUTANTS, Mutant, outdated


def test_every_mutant_fits_the_sources():
    assert outdated(MUTANTS) == []


@pytest.mark.parametrize("source", [None, "return false;", "return true; return true;"])
def test_a_mutant_needs_exactly_one_place(tmp_path, source):
    if source is not None:
        (tmp_path / "a.cc").write_text(source)
    mutant = Mutant("name", "rule", "a.cc", "return true;", "")
    assert outdated([mutant], tmp_path) == ["name: a.cc no longer has exactly one 'return true;'"]
