"""A live page changes only what has changed, and leaves the reader where they were."""

import pytest

from coral_plugin.store import transcript
from coral_plugin.store.layout import RunFolder
from support.pages import WIDTHS, watching
from support.runs import Run, make_project

pytestmark = pytest.mark.slow
expect = pytest.importorskip("playwright.sync_api").expect

SELECTED = "getSelection().toString()"
WATCH_FOR_CHANGES = """() => {
  window.changed = [];
  const note = (records) => changed.push(...records.map(({ target }) => target.parentElement));
  new MutationObserver(note).observe(document.body, { subtree: true, childList: true, characterData: true });
}"""
SHUFFLE = """async () => {
  const [{ html }, { update }] = [modules["dom.js"], modules["update.js"]];
  let state = 1;
  const chance = () => (state = (state * 16807) % 2147483647) / 2147483647;
  const holder = document.body.appendChild(html("div"));
  for (let round = 0; round < 300; round++) {
    const keys = [..."abcdefg"].filter(() => chance() < 0.8).map((key) => [chance(), key]).sort().map(([, key]) => key);
    const [focused, selected] = [0, 1].map(() => holder.children[Math.floor(chance() * holder.children.length)]);
    focused?.focus();
    if (selected) getSelection().selectAllChildren(selected);
    const active = document.activeElement;
    const old = new Map([...holder.children].map((node) => [node.key, node]));
    update(holder, keys.map((key) => html("a", { key, href: "#" }, key)));
    if (holder.textContent !== keys.join("")) return `order in round ${round}`;
    if ([...holder.children].some((node) => node !== (old.get(node.key) ?? node))) return `rebuilt in round ${round}`;
    if (keys.includes(active.key) && document.activeElement !== active) return `focus in round ${round}`;
    if (keys.includes(selected?.key) && String(getSelection()) !== selected.key) return `selection in round ${round}`;
  }
}"""


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    run = Run(folder / "out")
    with run.seated(*make_project(folder), "-i", 100):
        for score in range(1, 25):
            run.submit(score, title=f"step {score}")
        yield run


@pytest.fixture(params=WIDTHS)
def width(request, visit):
    visit.resize(WIDTHS[request.param])
    return request.param


def top_of(locator):
    return round(locator.bounding_box()["y"])


def improve(run, title):
    return run.submit(run.ask("agent-1", "show", "best")["score"] + 1, title=title)


def test_an_idle_run_changes_nothing_but_its_clock(visit, live):
    with watching(visit, live.folder):
        clock = visit.main.locator(".tile .value").last
        visit.page.evaluate(WATCH_FOR_CHANGES)
        expect(clock).not_to_have_text(clock.inner_text())
        assert clock.evaluate("clock => changed.length > 0 && changed.every((node) => node === clock)")
        assert visit.page.evaluate(SHUFFLE) is None


def test_a_list_keeps_selection_focus_clicks_and_its_place_after_back(visit, live, width):
    with watching(visit, live.folder, "#/attempts?order=newest"):
        link = visit.main.get_by_role("link", name="step 2", exact=True)
        link.focus()
        link.evaluate("node => getSelection().selectAllChildren(node)")
        before = top_of(link)
        improve(live, f"newer on a {width}")
        expect(visit.main).to_contain_text(f"newer on a {width}")
        expect(link).to_be_focused()
        assert (visit.page.evaluate(SELECTED), top_of(link)) == ("step 2", pytest.approx(before, abs=1))

        visit.page.evaluate("getSelection().empty()")
        link.hover()
        visit.page.mouse.down()
        improve(live, f"pressed on a {width}")
        expect(visit.main).to_contain_text(f"pressed on a {width}")
        before = top_of(link)
        visit.page.mouse.up()
        expect(visit.main.locator(".headline h2")).to_have_text("#2 step 2")
        visit.page.go_back()
        visit.arrive("attempts")
        assert visit.page.evaluate("scrollY") > 0 and top_of(link) == pytest.approx(before, abs=1)


def test_the_lineage_zooms_on_the_best_and_then_stays_where_it_is_put(visit, live, width):
    with watching(visit, live.folder, "#/lineage"):
        visit.press("10×")
        panner = visit.main.locator(".panner")
        expect(panner.locator("circle.ring:not(.passing)")).to_be_in_viewport()
        panner.evaluate("box => box.scrollTo(500, 0)")
        expect(panner).to_contain_text(f"Best: #{improve(live, 'deeper')['seq']}")
        assert panner.evaluate("box => box.scrollLeft") == 500
        visit.main.get_by_role("link", name="step 3", exact=True).click()
        visit.arrive("attempt")
        visit.page.go_back()
        visit.arrive("lineage")
        assert panner.evaluate("box => box.scrollLeft") == 500


def test_what_is_open_stays_open_when_something_newer_comes(visit, live, width):
    notes = live.folder / "hub/notes"
    (notes / f"read-on-{width}.md").write_text("# Being read\n\nThe words in hand.\n")
    with watching(visit, live.folder, "#/knowledge") as go:
        assert visit.page.url.endswith(f"#/knowledge/notes/read-on-{width}.md")
        visit.main.locator(".prose p").evaluate("node => getSelection().selectAllChildren(node)")
        (notes / f"read-on-{width}.md").write_text("# Being read\n\nPut in above.\n\nThe words in hand.\n")
        (notes / f"later-on-{width}.md").write_text(f"# Later on a {width}\n")
        expect(visit.main.locator(".shelf")).to_contain_text(f"Later on a {width}")
        expect(visit.main.locator(".prose")).to_contain_text("Put in above.")
        assert visit.page.evaluate(SELECTED).strip() == "The words in hand."

        go("#/attempt/best")
        title = visit.main.locator(".headline h2").inner_text()
        newer = improve(live, "better still")
        expect(visit.main.locator(".notice")).to_contain_text(f"The best is now #{newer['seq']}")
        expect(visit.main.locator(".headline h2")).to_have_text(title)


def test_an_opened_entry_holds_still_though_the_transcript_grows_past_it(visit, live, width):
    path = RunFolder(live.folder).transcript("agent-1")
    transcript.append(path, "tool", tool=f"opened-on-{width}", input="ls", output="a line\n" * 200)
    with watching(visit, live.folder, "#/agents/agent-1"):
        entry = visit.main.locator("details", has_text=f"opened-on-{width}")
        entry.locator("summary").click()
        entry.locator("pre").last.evaluate("box => box.scrollTo(0, 300)")
        before = top_of(entry)
        for burst in range(2):
            for _ in range(10):
                transcript.append(path, "said", text=f"burst {burst} on a {width} " + "x" * 15_000)
            expect(visit.main.locator("summary", has_text=f"burst {burst} on a {width}")).to_have_count(10)
        assert top_of(entry) == pytest.approx(before, abs=2)
        assert entry.locator("pre").last.evaluate("box => box.scrollTop") == 300
        visit.press("Heartbeats")
        expect(visit.main.locator(".transcript li").last).to_contain_text("reflect after #1")


def test_a_followed_link_keeps_the_focus(visit, live):
    with watching(visit, live.folder, "#/attempt/1"):
        visit.main.get_by_role("link", name="Next").focus()
        for seq in (2, 3):
            visit.page.keyboard.press("Enter")
            expect(visit.main.locator(".headline h2")).to_contain_text(f"#{seq} ")
        for name in ("Agents", "Knowledge"):
            tab = visit.page.locator("nav").get_by_role("link", name=name)
            tab.press("Enter")
            visit.arrive(name.lower())
            expect(tab).to_be_focused()


def test_new_attempts_do_not_push_the_row_being_read_off_the_page(visit, run, tmp_path):
    with run.seated(*make_project(tmp_path), "-i", 200):
        for score in range(1, 101):
            run.submit(score, title=f"step {score}")
        with watching(visit, run.folder, "#/attempts?order=newest"):
            last = visit.main.get_by_role("link", name="step 1", exact=True)
            last.select_text()
            top = top_of(last)
            run.submit(101, title="newest")
            expect(visit.main.get_by_role("link", name="newest")).to_be_attached()
            assert visit.page.evaluate(SELECTED) == "step 1"
            assert abs(top_of(last) - top) <= 1
