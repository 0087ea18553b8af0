"""Every view in Chromium. The `visit` fixture adds: no console error, and no outside request."""

import re
from xml.etree import ElementTree

import pytest

from coral_plugin.core.records import Usage
from coral_plugin.run.opening import sole_writer
from coral_plugin.store.layout import RunFolder
from support.pages import SCRIPT, reported, served
from support.runs import command, make_project, wait_until
from support.shepherd import leading
from support.written_runs import at, written_run

pytestmark = pytest.mark.slow
expect = pytest.importorskip("playwright.sync_api").expect

HILL = "A, B = 1.5, 2.5\nX = 9 - (A - 2.0) ** 2 - (B - 2.0) ** 2\n"


@pytest.fixture(scope="module", params=["served", "report"])
def url(request, finished, tmp_path_factory):
    if request.param == "report":
        yield reported(finished.folder, tmp_path_factory.mktemp("report") / "report.html").as_uri()
    else:
        with served(finished.folder) as address:
            yield address


def test_every_view_of_a_finished_run(visit, url):
    visit.open(url)
    expect(visit.main.locator(".tile .value").first).to_have_text("3")
    assert visit.column("Agents", "Evaluations") == ["2", "2"]
    assert visit.column("Agents", "Own best") == ["1", "3"]
    visit.tour()
    visit.tab("Board")
    expect(visit.main).to_contain_text("--strategy board")
    visit.tab("Lineage")
    assert visit.main.locator("path.inspired[d*=Q]").get_attribute("d").count("M") == 1
    assert visit.column("The winning line", "#") == ["3", "0"]
    visit.tab("Attempts")
    assert visit.column("5 attempts", "#") == ["3", "4", "1", "0", "2"]
    visit.main.get_by_role("link", name="worse").click()
    visit.arrive("attempt")
    expect(visit.main.locator("tr.removed")).to_contain_text("X = 3")
    expect(visit.main.locator("tr.added mark.n")).to_have_text("2")
    visit.tab("Agents")
    visit.press("Heartbeats")
    expect(visit.main.locator(".transcript li").last).to_contain_text("reflect after #1")


def test_markup_from_agents_stays_text(visit, url):
    for place, selectors in {
        "#/attempt/1": (".headline h2", "tr.added", ".listing", "dd:has-text('onerror')"),
        "#/attempt/2": (".feedback",),
        "#/knowledge/notes/markup.md": (".prose",),
        "#/agents/agent-1": (".transcript",),
        "#/attempts": ("table",),
    }.items():
        visit.open(url, place)
        for selector in selectors:
            expect(visit.main.locator(selector)).to_contain_text(SCRIPT)
        assert visit.main.locator("script, img, a:not([href^='#'])").count() == 0


def test_links_hold_a_views_state_and_stale_ones_say_so(visit, url):
    visit.open(url, "#/knowledge")
    visit.main.get_by_role("searchbox").fill("ANNEALING")
    expect(visit.main.locator(".shelf a")).to_have_count(1)
    visit.page.reload()
    expect(visit.main.locator(".prose strong")).to_have_text("annealing")
    expect(visit.main.locator(".shelf a")).to_have_count(1)
    for place, words in {
        "#/attempt/99": "There is no such attempt",
        "#/attempt/best": "borrowed",
        "#/attempt/abcdef012": "There is no such attempt",
        "#/direction/none": "There is no such direction",
        "#/agents/nobody": "No transcript",
        "#/knowledge/notes/%zz": "There is no such page",
        "#/constructor?x=__proto__": "Best score",
    }.items():
        visit.open(url, place)
        expect(visit.main).to_contain_text(words)


def test_a_point_opens_its_attempt_and_a_chart_saves(visit, url):
    visit.open(url)
    with visit.page.expect_download() as saving:
        visit.press("Save SVG")
    drawing = ElementTree.parse(saving.value.path()).getroot()
    assert "Best so far" in "".join(drawing.itertext())
    assert {path.get("stroke") for path in drawing.iterfind(".//*[@class='best']")} == {"rgb(27, 31, 38)"}
    visit.tab("Lineage")
    visit.main.locator("circle.ring:not(.passing)").click(force=True)
    expect(visit.main.locator(".headline h2")).to_have_text("#3 borrowed")


def test_a_chart_is_drawn_though_another_part_of_its_view_is_slow(visit, finished):
    with served(finished.folder) as url:
        visit.open(url, "#/agents")
        held = []
        visit.page.route("**/data/task?*", lambda route: held.append(route), times=1)
        with visit.page.expect_request_finished(lambda request: "/data/attempts" in request.url):
            visit.page.get_by_role("link", name="Overview").click()
        for _ in range(5):
            visit.let_paint()
        held[0].continue_()
        expect(visit.main.locator(".chart")).to_contain_text("Best so far", timeout=20_000)
        visit.leave()


def test_light_and_dark(visit, url):
    visit.page.emulate_media(color_scheme="dark")
    visit.open(url)
    expect(visit.page.locator("body")).to_have_css("background-color", "rgb(16, 19, 24)")
    visit.press("Light or dark")
    expect(visit.page.locator("body")).to_have_css("background-color", "rgb(245, 245, 243)")


def test_a_live_board_from_an_empty_folder_to_its_end(visit, run, tmp_path):
    def round_of(agent, direction, score):
        run.ask(agent, "board")
        assert "error" not in run.ask(agent, "claim", "--new", direction, "--method", f"try {direction}")
        assert run.submit(score, agent)["score"] == score
        run.ask(agent, "insight", f"learnt {SCRIPT}")

    run.folder.mkdir()
    with served(run.folder) as url:
        visit.open(url)
        expect(visit.main).to_contain_text("No run here yet")
        with run.seated(*make_project(tmp_path), "--strategy", "board", "-i", 3, agents=2) as process:
            expect(visit.main).to_contain_text("No evaluation yet")
            visit.tour()
            round_of("agent-1", "greedy", 5)
            expect(visit.main.locator(".tile .value").first).to_have_text("5")
            visit.tour()
            visit.tab("Attempts")
            visit.main.get_by_role("searchbox").press_sequentially("agent")
            round_of("agent-2", "annealing", 7)
            expect(visit.main.locator("tbody tr")).to_have_count(2)
            expect(visit.main.get_by_role("searchbox")).to_be_focused()
            visit.tab("Board")
            assert visit.column("Directions", "Best") == ["7", "5", "–"]
            expect(visit.main.locator("output")).to_have_text("Evaluation 2 of 2 · HHI 0.50")
            visit.main.get_by_role("slider").press("Home")
            expect(visit.main.locator("output")).to_have_text("Evaluation 1 of 2 · HHI 1.00")
            assert visit.column("Directions", "Best") == ["5", "–"]
            visit.press("Replay")
            expect(visit.main.locator("output")).to_contain_text("Evaluation 2 of 2")
            visit.open(url, "#/attempt/1")
            expect(visit.main.locator(".insight")).to_have_text(f"learnt {SCRIPT}")
            process.kill()
            expect(visit.page.locator("header .badge")).to_have_text("interrupted")
        visit.leave()
    wait_until(lambda: not run.processes())


def test_roles_references_pictures_and_audits(visit, tmp_path):
    with leading(tmp_path / "out") as run:
        run.start("--task", "circle_packing", "--runtime", "tuner", "--budget", 2)
        run.spawn("optimizer", run.spawn("explorer")["agent"])
        assert len(run.returned()) == 2
        assert run.coral("stop").returncode == 0
    best = run.json("status")["best_attempt"]["seq"]
    with sole_writer(RunFolder(run.folder)) as (record, _):
        record.add_fact("audit", None, best, score=2.0, error=0.25, held_out=1.5, holds=False, reason="luck")
    visit.open(reported(run.folder, tmp_path / "report.html").as_uri())
    expect(visit.main.locator("path.reference")).to_have_count(3)
    expect(visit.main.locator(".notice").last).to_have_text(
        "The score does not hold up: luck. Graded afresh: 2 ± 0.25. Held out: 1.5."
    )
    visit.tour()
    visit.main.locator(".tile a").click()
    expect(visit.main.locator("img.picture")).to_have_js_property("naturalWidth", 720)
    visit.tab("Lineage")
    expect(visit.main.locator(".legend")).to_contain_text(re.compile("Explorer.*Optimizer"))


def test_a_comparison_and_its_runs(visit, tmp_path):
    folder, arms = tmp_path / "comparison", ("--strategies", "coral,best-of-n", "--seeds", 2)
    options = ("--runtime", "tuner", "--agents", 1, "-i", 3, "--output", folder)
    done = command("coral", "compare", *make_project(tmp_path, HILL), *arms, *options)
    assert done.returncode == 0, done.stderr
    with served(folder) as url:
        for address in (url, reported(folder, tmp_path / "report.html").as_uri()):
            visit.open(address)
            expect(visit.main.locator("path.band")).to_have_count(2)
            assert visit.column("Differences", "Verdict") == ["no conclusion: too few seeds"]
            visit.tour("Runs", "Comparison")
            visit.main.locator(".links a").first.click()
            visit.arrive("overview")
            visit.tour("Lineage")
            expect(visit.page.locator(".crumbs")).to_contain_text("comparison / coral/seed-")


@pytest.mark.parametrize(
    "scores",
    [
        [None, None],
        [0.0, 0.0],
        [1e308, -1e308, 5e-324],
        [1.0, 1.0 + 2e-16],
        [150000.0, 9000.0, 1300.0, None, 1200.0],
    ],
)
def test_odd_scores_are_drawn_against_dollars(visit, tmp_path, scores):
    with written_run(tmp_path / "odd", direction="minimize") as run:
        run.agent("agent-1")
        for seq, score in enumerate(scores):
            with at(10 * seq + 1):
                run.record.add_spend("agent-1", Usage("m", 10, cost_usd=0.25))
            run.attempt(seq, "agent-1" if seq else "seed", seq - 1 if seq else None, score)
    with served(tmp_path / "odd") as url:
        visit.open(url, "#/overview?x=dollars")
        expect(visit.main.locator(".chart")).to_contain_text("US dollars spent")
        visit.tour("Lineage", "Overview")
        visit.leave()
