// Arms against each other: their curves, their results, and the difference within each pair.
import { curvesChart, intervalBar, scoreAxisOf, seriesOf } from "../charts/arms.js";
import { saveButton } from "../charts/save.js";
import { coloursOf } from "../colours.js";
import { chosen, picker, switcher } from "../controls.js";
import { html } from "../dom.js";
import { UNKNOWN, better, dollars, percent, plural, range, score, signed } from "../format.js";
import { option } from "../route.js";
import { table } from "../table.js";
import { card, empty, named, sentence } from "../widgets.js";
import { runLink } from "./runs.js";

const AXES = { evaluations: "Evaluations", seconds: "Time", cost_usd: "Dollars" };

function curves({ arms, direction, task }, colours, redraw) {
  const hasCurves = (axis) => seriesOf(arms, axis, colours).length > 0;
  const axes = Object.fromEntries(Object.entries(AXES).filter(([axis]) => hasCurves(axis)));
  if (!Object.keys(axes).length)
    return empty(
      "No run has ended yet",
      "An arm's curve appears when its first run ends. The Runs tab shows those under way.",
    );
  const against = chosen("x", axes);
  const series = seriesOf(arms, against, colours);
  const scores = scoreAxisOf(series, direction);
  const tools = [
    switcher("x", "Against", axes, redraw),
    switcher("y", "Score axis", scores.choices, redraw, scores.kind),
    saveButton("comparison"),
  ];
  const note = "The mean over the runs that have ended, in a band that is its 95% interval.";
  return card(`Best so far on ${task}`, { note, tools }, curvesChart(series, against, scores, direction));
}

function results({ arms }, colours) {
  const outcome = (run) => {
    const text =
      run.state === "finished"
        ? score(run.best, 5)
        : run.best === null
          ? run.state
          : `${score(run.best, 5)} (${run.state})`;
    return html("span", { title: `seed ${run.seed}` }, run.key === null ? text : runLink(run.key, text));
  };
  const figure = (name, format) => (arm) =>
    arm.figures[name].mean === null ? UNKNOWN : format(arm.figures[name].mean);
  const columns = [
    ["Arm", (arm) => named(html("strong", arm.name), colours.get(arm.name)), "title"],
    ["Mean best", (arm) => html("strong", score(arm.mean, 6)), "number"],
    ["95% interval", (arm) => range(arm.interval), "number"],
    ["Improvement rate", figure("improvement_rate", percent), "number"],
    ["Evaluations to best", figure("to_best.evaluations", (value) => score(value, 3)), "number"],
    ["Spend a run", figure("cost_usd", dollars), "number"],
    ["Each run's best", (arm) => html("span.links", arm.runs.map(outcome))],
  ];
  return card(
    "Arms",
    {},
    table(columns, arms, (arm) => arm.name),
  );
}

function differences({ differences: pairs, direction }, colours) {
  const reach =
    Math.max(...pairs.flatMap((pair) => [pair.difference, ...(pair.interval ?? [])]).map(Math.abs)) || 1;
  const arm = (field) => (pair) => named(pair[field], colours.get(pair[field]));
  const columns = [
    ["First", arm("first")],
    ["Second", arm("second")],
    ["Verdict", (pair) => html(pair.winner ? "strong" : "span", pair.verdict), "verdict"],
    ["Difference", (pair) => signed(pair.difference, 3), "number"],
    [
      `${percent(pairs[0].confidence)} interval`,
      (pair) => range(pair.interval, (value) => signed(value, 3)),
      "number",
    ],
    ["", (pair) => intervalBar(pair, reach), "gauge"],
    ["First wins", (pair) => percent(pair.chance_of_winning), "number"],
  ];
  const note = `The first's mean less the second's; ${better(direction)}. "First wins" is how often one of its runs beats one of the second's.${pairs.length > 1 ? " Intervals are widened to hold for all pairs at once." : ""}`;
  return card(
    "Differences",
    { note },
    table(columns, pairs, (pair) => `${pair.first}\n${pair.second}`),
  );
}

export function caveats({ notes }) {
  const paragraphs = notes.map((note) => html("p", sentence(note)));
  return notes.length > 0 && html("div.notice", paragraphs);
}

function tasks({ tasks: all, chosen: shown }, changed) {
  const choices = all.map(({ name, runs }) => [name, `${name} (${plural(runs, "run")})`]);
  const words = `These runs are of ${all.length} tasks, whose scores cannot be compared.`;
  return (
    all.length > 1 &&
    html("div.card.choice", picker("task", "Task", choices, changed, shown), html("span.note", words))
  );
}

export function comparison(screen) {
  const needs = () => [["comparison", option("task")]];
  const view = screen.part(needs, (found) => {
    if (!found.arms.length) return empty("Nothing to compare", found.notes.join(" "));
    const colours = coloursOf(found.arms.map((arm) => arm.name));
    return [
      tasks(found, view.reload),
      curves(found, colours, view.redraw),
      found.differences.length > 0 && differences(found, colours),
      caveats(found),
      results(found, colours),
    ];
  });
  return view;
}
