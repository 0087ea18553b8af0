"""Serves a run as `coral ui` does, and looks at it in a browser."""

import contextlib
import subprocess

from coral_plugin.dashboard.server import create_app
from coral_plugin.dashboard.site import Site
from support.runs import clean_environment, command

OFFLINE = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
)
SCRIPT = "</script><script>console.error(1)</script><img src=x onerror=console.error(2)>"
NOTE = f"# Markup\n\n{SCRIPT}\n\n[link](javascript:console.error(3)) ![chart](http://127.0.0.1:9/chart.png)\n"
WIDTHS = {"laptop": 1280, "phone": 390}
KEY = "made-up-key-0123456789"
CONFIG = f"llm:\n  api_key: {KEY}\n"
EVALUATOR = f"""
import runpy

def evaluate(path):
    return {{"combined_score": runpy.run_path(path)["X"], "remark": {SCRIPT!r}}}
"""
_CUT_OFF = """() => [...document.querySelectorAll("nav a, .scroller td, dd, .value, button, select, .chart text")]
  .filter((node) => {
    const own = node.getBoundingClientRect();
    const around = node.closest("svg, .card, .tile, nav, body").getBoundingClientRect();
    const edge = node.closest(".panner") ? around.right : Math.min(around.right, innerWidth);
    return own.width > 0 && (own.right > edge + 1 || own.left < around.left - 1);
  })
  .map((node) => node.textContent)"""


def document(folder, kind, **query):
    return create_app(Site(folder)).test_client().get(f"/data/{kind}", query_string=query).json


@contextlib.contextmanager
def served(folder):
    argv = ["coral", "ui", "--run", str(folder), "--port", "0"]
    with subprocess.Popen(argv, env=clean_environment(), stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


@contextlib.contextmanager
def watching(visit, folder, place=""):
    """Serves the folder and opens it. Gives a function that opens another place."""
    with served(folder) as url:
        visit.open(url, place)
        try:
            yield lambda other: visit.open(url, other)
        finally:
            visit.leave()


def play(run, agent, direction, score, insight="So it goes.", title="try"):
    """One round on a board."""
    method = ("--method", f"reach {score}")
    if "error" in run.ask(agent, "claim", direction, *method):
        assert "error" not in run.ask(
            agent, "claim", "--new", direction, "--mechanism", f"by {direction}", *method
        )
    attempt = run.submit(score, agent, title=title)
    run.ask(agent, "insight", insight)
    return attempt


def reported(folder, output, *options, env=None):
    done = command("coral", "report", "--run", folder, "--output", output, *options, env=env)
    assert done.returncode == 0, done.stderr
    return output


class Visit:
    def __init__(self, page):
        self.page, self.main, self.faults, self._home = page, page.locator("main"), [], ""
        page.set_default_timeout(60_000)
        page.on("console", lambda message: self.faults.append(message.text))
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.route("**/*", self._only_home)
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])

    def _only_home(self, route):
        if route.request.url.startswith(self._home):
            return route.continue_()
        self.faults.append(f"asked for {route.request.url}")
        route.abort()

    def open(self, url, place=""):
        self._home = url
        self.page.goto("about:blank")
        self.page.goto(url + place)
        self._drawn("main[aria-busy=false]")

    def leave(self):
        """Before the server ends, or the page would report that it has."""
        self.page.goto("about:blank")

    def tab(self, name):
        self.page.locator("nav").get_by_role("link", name=name).click()
        self.arrive(name.lower())

    def arrive(self, view):
        self._drawn(f"main[aria-busy=false][data-view={view}]")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).first.click()

    def _drawn(self, selector):
        self.page.wait_for_selector(selector)
        self.let_paint()

    def let_paint(self):
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def card(self, title):
        return self.main.locator(".card", has=self.page.get_by_role("heading", name=title))

    def cells(self, card, heading):
        return self.card(card).locator(f"td[data-label='{heading}']")

    def column(self, card, heading):
        return self.cells(card, heading).all_inner_texts()

    def fact(self, name):
        return self.main.locator(f"dt:text-is('{name}') + dd")

    def saved(self, button):
        """The bytes that pressing it downloads."""
        with self.page.expect_download() as saving:
            button.click()
        return saving.value.path().read_bytes()

    def copied(self, button):
        button.click()
        button.get_by_text("Copied").wait_for()
        return self.page.evaluate("navigator.clipboard.readText()")

    def cut_off(self):
        """The cells, figures, controls and charts' labels that do not lie wholly on the screen, or in their chart."""
        return self.page.evaluate(_CUT_OFF)

    def each_width(self):
        """Lays the page out for a laptop and then a phone, and after each look sees that nothing is cut off."""
        for name, width in WIDTHS.items():
            self.resize(width)
            yield name
            assert self.cut_off() == [], name

    def resize(self, width):
        self.page.set_viewport_size({"width": width, "height": 800})
        self.let_paint()

    def tour(self, *tabs):
        """Open each tab, press each of its switches, and see that it draws something sound."""
        for name in tabs or ("Board", "Lineage", "Attempts", "Knowledge", "Agents", "Overview"):
            self.tab(name)
            for label in [None, *reversed(self.main.locator(".switcher button").all_inner_texts())]:
                if label:
                    self.press(label)
                    self.arrive(name.lower())
                # A live view may be drawn again at any moment, and its charts fill in just before the next paint.
                self.page.wait_for_selector("main .chart:empty", state="detached")
                markup = self.main.inner_html()
                assert 'class="card' in markup or 'class="empty' in markup
                assert [word for word in ("NaN", "undefined", "Infinity", "[object") if word in markup] == []
                assert self.main.locator("script, img:not(.picture)").count() == 0
