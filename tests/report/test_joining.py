"""A visitor to a served release, who has nothing but its page."""

import shlex
from pathlib import Path

import pytest
from hosts import Reply

import widebench as wb


@pytest.mark.usefixtures("opening_settings_only")
def test_a_visitor_downloads_verifies_and_joins_by_following_the_page(published, lab, browser, cli):
    for file in published.rglob("*.*"):
        kind = "text/html" if file.suffix == ".html" else "application/octet-stream"
        name = file.relative_to(published).as_posix()
        lab.routes[f"https://site/{name}"] = Reply(file.read_bytes(), headers={"Content-Type": kind})
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{lab.address}/site/index.html")

        def save(link, path):
            with page.expect_download() as download:
                link.click()
            download.value.save_as(path)
            page.wait_for_timeout(150)  # Chromium drops an eleventh download within a second

        page.get_by_role("link", name="Add your model").click()
        save(page.get_by_role("link", name="Download release.zip"), "release.zip")
        verify, code, join = page.locator("#join pre").all_inner_texts()
        for link in page.locator("#files a").all():
            save(link, Path("saved", link.inner_text()))

    assert "follow from the predictions" in cli(*shlex.split(verify)[1:]).out
    Path("mine.py").write_text(code)
    outcome = cli(*shlex.split(join)[1:])
    assert outcome.code == 0
    assert outcome.out.splitlines()[-1].startswith("my-model takes place")
    assert wb.verify("saved") == wb.verify(published)
