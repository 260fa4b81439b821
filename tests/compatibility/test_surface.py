import pytest
from compatibility.surface import pinned, present


@pytest.mark.usefixtures("no_page")
def test_every_name_that_a_released_manual_showed_is_still_there():
    assert sorted(pinned() - present()) == [], "Keep these, or unpin them and give the step in CHANGELOG.md."
