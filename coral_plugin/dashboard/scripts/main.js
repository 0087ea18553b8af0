// Opens the view that the address names, and keeps it up to date.
import { hideTooltip } from "./charts/pointer.js";
import { nodesOf } from "./dom.js";
import { header, restoreTheme } from "./header.js";
import { freshPlace, savePlace } from "./place.js";
import { current, entryName } from "./route.js";
import { Screen } from "./screen.js";
import { Unreachable, isReport, load } from "./source.js";
import { agents } from "./views/agents.js";
import { attempt } from "./views/attempt.js";
import { attempts } from "./views/attempts.js";
import { board } from "./views/board.js";
import { comparison } from "./views/comparison.js";
import { direction } from "./views/direction.js";
import { knowledge } from "./views/knowledge.js";
import { lineage } from "./views/lineage.js";
import { overview } from "./views/overview.js";
import { runs } from "./views/runs.js";

const OF_A_RUN = { overview, board, direction, lineage, attempts, attempt, knowledge, agents };
const OF_A_FOLDER = { runs, comparison };
const PAUSE_MS = 2000;
// The dashboard shares a machine with the search, so it rests ten times as long as a refresh took.
const REST = 10;
const MOST_VISITS = 12;

const [bar, main] = [document.querySelector("header"), document.querySelector("main")];
// The views of the latest entries in the history, whole, so that Back finds one as it was left.
const visits = new Map();
let showing = null;
let opened = 0;

async function visitOf(route, isWanted) {
  const outline = await load("outline");
  const views = outline.kind === "run" || route.run ? OF_A_RUN : OF_A_FOLDER;
  const usual = views === OF_A_RUN ? "overview" : outline.kind === "folder" ? "runs" : "comparison";
  const view = Object.hasOwn(views, route.view) ? route.view : usual;
  const screen = new Screen(route, isWanted);
  const [heading, content] = [header(screen, outline, view), nodesOf([views[view](screen)])];
  await screen.refresh();
  return { screen, view, heading, content, kind: outline.kind };
}

async function open() {
  const [mine, entry] = [++opened, entryName()];
  if (showing) showing.restore = savePlace(main);
  showing = null;
  main.setAttribute("aria-busy", "true");
  const known = visits.get(entry);
  const visit = known ?? (await visitOf(current(), () => entryName() === entry));
  if (mine !== opened) return;
  const settle = visit.restore ?? freshPlace(main);
  hideTooltip();
  bar.replaceChildren(visit.heading);
  main.replaceChildren(...visit.content);
  settle();
  document.title = `${bar.querySelector("h1").textContent} · ${visit.view}`;
  main.dataset.view = visit.view;
  main.setAttribute("aria-busy", "false");
  showing = visit;
  visits.delete(entry);
  visits.set(entry, visit);
  if (visits.size > MOST_VISITS) visits.delete(visits.keys().next().value);
  if (known) await visit.screen.refresh();
}

async function refresh() {
  // An empty folder becomes a run when one starts in it. The reader may change views while this is asked.
  const { kind } = await load("outline");
  if (showing?.kind === kind) await showing.screen.refresh();
  else if (showing || !document.querySelector("#offline").hidden) {
    visits.clear();
    await open();
  }
}

async function reporting(work) {
  let offline = false;
  try {
    await work();
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    offline = true;
  }
  document.querySelector("#offline").hidden = !offline;
}

async function keepFresh() {
  const began = performance.now();
  try {
    if (!document.hidden) await reporting(refresh);
  } finally {
    setTimeout(keepFresh, Math.max(PAUSE_MS, REST * (performance.now() - began)));
  }
}

restoreTheme();
history.scrollRestoration = "manual";
addEventListener("hashchange", () => reporting(open));
reporting(open);
if (!isReport) setTimeout(keepFresh, PAUSE_MS);
