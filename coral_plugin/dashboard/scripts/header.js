// The bar above every view: what is shown, the tabs, and the switch between light and dark.
import { html } from "./dom.js";
import { moment } from "./format.js";
import { link } from "./route.js";
import { badge, stateOf } from "./widgets.js";

const RUN_TABS = ["overview", "board", "lineage", "attempts", "knowledge", "agents"];
const SITE_TABS = ["comparison", "runs"];

function remembered(theme) {
  // A browser may refuse storage to a file.
  try {
    if (theme) localStorage.setItem("coral-theme", theme);
    return localStorage.getItem("coral-theme");
  } catch {
    return theme;
  }
}

function toggleTheme() {
  const root = document.documentElement;
  const dark = getComputedStyle(root).colorScheme === "dark";
  root.dataset.theme = remembered(dark ? "light" : "dark");
}

export function restoreTheme() {
  if (remembered()) document.documentElement.dataset.theme = remembered();
}

function tabs(names, view) {
  const shown = { attempt: "attempts", direction: "board" }[view] ?? view;
  const tab = (name) =>
    html(
      "a",
      { href: link(name), "aria-current": name === shown && "page" },
      name[0].toUpperCase() + name.slice(1),
    );
  return html("nav", names.map(tab));
}

export function header(screen, outline, view) {
  const inRun = outline.kind === "run" || screen.run !== "";
  const titled = (title, ...rest) => html("div.title", html("h1", title), rest);
  const about = (task, strategy, state) =>
    titled(task, html("span.note", `${strategy} strategy`), badge(state));
  const title = inRun
    ? screen.part(["summary"], about, {
        pick: (run) => [run.task, run.strategy, stateOf(run)],
        whenMissing: () => titled(outline.name),
      })
    : titled(outline.name, html("span.note", outline.kind === "folder" ? "folder of runs" : "comparison"));
  const up = html("a", { href: link("runs", "", { run: "" }) }, outline.name);
  const where = screen.run !== "" && html("span.note.crumbs", up, ` / ${screen.run}`);
  const written = outline.written && html("span.note", `Report of ${moment(outline.written)}`);
  const theme = html("button.theme", {
    onclick: toggleTheme,
    "aria-label": "Light or dark",
    title: "Light or dark",
  });
  return html(
    "div.bar",
    html("div.top", where, title, html("div.end", written, theme)),
    tabs(inRun ? RUN_TABS : SITE_TABS, view),
  );
}
