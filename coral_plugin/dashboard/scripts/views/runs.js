// The runs in a folder.
import { html } from "../dom.js";
import { count, dollars, duration, plural, score } from "../format.js";
import { link } from "../route.js";
import { table } from "../table.js";
import { badge, card, empty, judgeMark, stateOf } from "../widgets.js";

export function runLink(key, text = key) {
  return html("a", { href: link("overview", "", { run: key }) }, text);
}

function listing(rows) {
  if (!rows.length)
    return empty(
      "No run here yet",
      "Runs appear as they start. Start one with `openevolve run --plugin coral --output FOLDER`.",
    );
  const known = (cell) => (run) => run.state !== "unreadable" && cell(run);
  const columns = [
    [
      "Run",
      (run) => (run.state === "unreadable" ? [run.key, html("p.note", run.reason)] : runLink(run.key)),
      "title",
    ],
    ["Task", (run) => run.task],
    ["Strategy", (run) => run.strategy],
    ["State", (run) => badge(stateOf(run)), "plain"],
    ["Evaluations", known((run) => `${count(run.evaluations)} of ${count(run.budget.iterations)}`), "number"],
    ["Seed's score", known((run) => score(run.seed_score)), "number"],
    ["Best", known((run) => [html("strong", score(run.best)), judgeMark(run.judged_by)]), "number"],
    ["Spend", known((run) => dollars(run.cost_usd)), "number"],
    ["Time", known((run) => duration(run.elapsed)), "number"],
  ];
  return card(
    plural(rows.length, "run"),
    { key: "runs" },
    table(columns, rows, (run) => run.key),
  );
}

export function runs(screen) {
  return screen.part(["listing"], listing);
}
