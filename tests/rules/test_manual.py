"""The manual keeps up with the product."""

import re
from pathlib import Path

import pytest

from coral_plugin.cli.user_commands import all_commands
from support.agent_commands import AGENT_COMMANDS
from support.reference import current_pages

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_reference_is_up_to_date():
    stale = [page.name for page, text in current_pages().items() if page.read_text() != text]
    assert stale == [], "The code has changed. Run `make docs`, and commit what it writes."


def test_every_argument_and_setting_is_described():
    rows = [line for text in current_pages().values() for line in text.splitlines() if line.startswith("| `")]
    assert [row for row in rows if re.search(r"\| (;[^|]*)? ?\|$", row)] == []


def test_every_command_has_help():
    for command in (*all_commands().values(), *AGENT_COMMANDS):
        assert command.help.split()[0] in command.parser().format_help()


@pytest.mark.parametrize("name", ["greedy", "halving", "nudger"])
def test_the_plugin_shown_is_the_one_tested(name):
    assert (ROOT / f"examples/{name}.py").read_text() in (ROOT / "docs/plugins.md").read_text()


def test_the_contents_list_every_page():
    contents = (ROOT / "docs/README.md").read_text()
    assert [
        page.name for page in PAGES if f"]({page.name})" not in contents and page.name != "README.md"
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
