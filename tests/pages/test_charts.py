"""What the charts frame, what their colours mean, and what a saved one holds."""

from xml.etree import ElementTree

import pytest

from support.pages import play, watching
from support.runs import make_project
from support.written_runs import written_run

pytestmark = pytest.mark.slow
expect = pytest.importorskip("playwright.sync_api").expect


def ticks(visit):
    texts = visit.main.locator(".chart text[text-anchor=end]:not(.small)").all_text_contents()
    return [float(text.replace(",", "")) for text in texts]


def test_a_live_search_is_framed_and_a_colour_means_one_thing(visit, run, tmp_path):
    project = make_project(tmp_path, "X = -112148\n")
    with run.seated(*project, "--strategy", "board", agents=2), watching(visit, run.folder) as go:
        for agent, direction, score in [
            ("agent-2", "a", -894),
            ("agent-1", "b", -880),
            ("agent-2", "a", -865.123456789),
        ]:
            play(run, agent, direction, score)
        for _ in visit.each_width():
            go("#/overview")
            expect(visit.main.locator(".off-scale")).to_have_text("Off the scale: the seed, -112,148")
            assert min(ticks(visit)) > -900 and max(ticks(visit)) < -860
            assert visit.card("Agents").locator(".swatch").count() == 0
            visit.press("Agent")
            expect(visit.card("Agents").locator(".swatch")).to_have_count(2)
            assert visit.cut_off() == []
            visit.press("Linear")
            assert min(ticks(visit)) <= -100_000 and visit.main.locator(".off-scale").count() == 0
            visit.tab("Lineage")
            assert visit.cells("The winning line", "Agent").locator(".swatch").count() == 0
        visit.resize(960)
        for place, score in {"#/overview": ".tile .value", "#/attempt/best": ".large"}.items():
            go(place)
            assert visit.main.locator(score).first.bounding_box()["height"] < 40 and visit.cut_off() == []


def test_a_saved_chart_names_every_series_and_a_converged_search_is_not_cut(visit, tmp_path):
    names = [f"direction {number} with a name that is long enough to be shortened" for number in range(1, 31)]
    with written_run(tmp_path / "run") as run:
        run.attempt(0, "seed", None, 0)
        for seq, name in enumerate(names, 1):
            run.attempt(seq, "agent-1", seq - 1, seq if seq < 8 else 100 + seq / 1000, direction=name)
    with watching(visit, tmp_path / "run") as go:
        assert visit.main.locator(".off-scale").count() == 0
        for _ in visit.each_width():
            for place in ("#/overview", "#/lineage"):
                go(place)
                expect(visit.main.locator(".legend")).to_contain_text("direction 30")
                drawing = ElementTree.fromstring(
                    visit.saved(visit.main.get_by_role("button", name="Save SVG"))
                )
                texts = {text.text: text for text in drawing.iterfind(".//{*}text")}
                assert set(names) <= texts.keys() and not any("more" in text for text in texts)
                assert max(float(texts[name].get("y")) for name in names) < float(drawing.get("height")) - 200


OVERLAPS = """() => {
    const boxes = (selector) => [...document.querySelectorAll(selector)].map((text) => text.getBoundingClientRect());
    const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    return boxes(".chart text.own").filter((label) => boxes(".legend text").some((key) => meet(label, key))).length;
}"""


@pytest.mark.parametrize(("arms", "labels"), [(8, 8), (20, 0)])
def test_the_arms_labels_keep_off_the_legend_and_inside_the_chart(visit, tmp_path, arms, labels):
    for arm in range(arms):
        with written_run(tmp_path / f"runs/arm-{arm}", agents=arm + 1) as run:
            run.agent("a")
            run.attempt(0, "seed", None, 1)
            run.attempt(1, "a", 0, 2 + arm / 10)
    with watching(visit, tmp_path / "runs") as go:
        for _ in visit.each_width():
            go("#/comparison")
            expect(visit.main.locator(".legend")).to_contain_text("arm-1")
            expect(visit.main.locator(".chart text.own")).to_have_count(labels)
            assert visit.page.evaluate(OVERLAPS) == 0
