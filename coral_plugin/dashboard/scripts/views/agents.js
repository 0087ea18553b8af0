// The team, and one agent's transcript with its heartbeats.
import { chosen, switcher } from "../controls.js";
import { html } from "../dom.js";
import { clock, dollars, moment, plural, score } from "../format.js";
import { link, option } from "../route.js";
import { isReport, load } from "../source.js";
import { attemptLink, badge, card, empty } from "../widgets.js";
import { team } from "./team.js";

const FILTERS = {
  all: "Everything",
  heartbeat: "Heartbeats",
  attempt: "Attempts",
  said: "Words",
  tool: "Tools",
};
const SHORT = 400;
const MOST_KEPT = 3000;

function folded(entry, summary, ...texts) {
  const bodies = texts.filter(Boolean).map((text) => html("pre", text));
  return html("details", html("summary", summary), bodies);
}

function words(entry) {
  const text = entry.text ?? "";
  return text.length > SHORT ? folded(entry, text.slice(0, SHORT), text) : html("p.words", text);
}

const BODIES = {
  prompt: (entry) => folded(entry, entry.text.slice(0, SHORT), entry.text),
  tool: (entry) =>
    folded(
      entry,
      [html("strong", `${entry.tool} `), html("code", entry.input.slice(0, SHORT))],
      entry.input,
      entry.output,
    ),
  heartbeat: (entry) =>
    folded(
      entry,
      [
        html("strong", entry.name),
        entry.attempt > 0 && [" after ", attemptLink(entry.attempt)],
        html("span.note.aside", entry.text.slice(0, SHORT)),
      ],
      entry.text,
    ),
  attempt: (entry) =>
    html(
      "span.links",
      attemptLink(entry.attempt, `#${entry.attempt} ${entry.text}`),
      badge(entry.status),
      entry.score !== null && html("span", score(entry.score)),
      entry.now &&
        html("strong", `now ${entry.now.score === null ? entry.now.status : score(entry.now.score)}`),
    ),
  spent: (entry) =>
    html(
      "span.note",
      `${entry.model} · ${plural(entry.tokens, "token")} · ${dollars(entry.cost_usd)}`,
      entry.estimated && " · estimated",
    ),
  ended: (entry) => [badge(entry.outcome), words(entry)],
};

function entryRow(entry) {
  const body = Object.hasOwn(BODIES, entry.kind) ? BODIES[entry.kind] : words;
  return html(
    "li",
    { key: entry.offset, "data-kind": entry.kind },
    html("time", { title: moment(entry.time) }, clock(entry.time)),
    html("span.kind", entry.kind),
    html("div", body(entry)),
  );
}

function transcript(name, { entries, earlier, cut }, changed) {
  const filter = chosen("show", FILTERS);
  if (!entries.length && !earlier && !cut && filter === "all")
    return empty(
      `${name} has done nothing yet`,
      "Its prompts, words, tool calls and heartbeats appear here.",
    );
  const shown = entries.filter((entry) => filter === "all" || entry.kind === filter).reverse();
  const page = (before, text) =>
    html("a.button", { href: link("agents", name, { before, show: option("show") }) }, text);
  const tools = [option("before") && page("", "Latest"), switcher("show", "Show", FILTERS, changed)];
  return card(
    `Transcript of ${name}`,
    { note: "Newest first.", tools },
    shown.length ? html("ol.transcript", shown.map(entryRow)) : html("p.none", "There is none."),
    earlier > 0 && html("p.footnote", page(earlier, "Earlier entries")),
    cut && html("p.note.footnote", "This report leaves out the earlier entries."),
  );
}

// The server gives only the latest stretch. Entries that have dropped out of it stay, since one may be being read.
function joined(old, latest) {
  const reached = Math.max(0, ...(old?.entries ?? []).map((entry) => entry.offset));
  if (!old || !latest.earlier || latest.earlier > reached) return latest;
  const kept = old.entries.filter((entry) => entry.offset <= latest.earlier);
  if (kept.length > MOST_KEPT) return latest;
  return { ...latest, entries: [...kept, ...latest.entries], earlier: Math.min(old.earlier, latest.earlier) };
}

export function agents(screen) {
  let name = screen.item;
  const gathered = {};
  const filter = () => chosen("show", FILTERS);
  const needs = async () => {
    name ||= (await load("summary", screen.run)).agents?.[0]?.name ?? "";
    // A report holds one stretch of each transcript, which is filtered here.
    const item = isReport ? name : [name, option("before"), filter() === "all" ? "" : filter()].join("/");
    return name ? [["transcript", item]] : [];
  };
  const draw = (latest) =>
    latest && transcript(name, (gathered[filter()] = joined(gathered[filter()], latest)), log.reload);
  const log = screen.part(needs, draw, { whenMissing: (problem) => empty("No transcript", problem) });
  const roster = (all) => card("Agents", {}, team(all, { selected: screen.item || all[0]?.name }));
  return [screen.part(["summary"], roster, { pick: (run) => [run.agents] }), log];
}
