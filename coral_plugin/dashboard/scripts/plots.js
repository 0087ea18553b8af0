// Draws plots.html: a comparison's curves against every axis at once, and the notes that go with them.
import { curvesChart, scoreAxisOf, seriesOf } from "./charts/arms.js";
import { saveButton } from "./charts/save.js";
import { coloursOf } from "./colours.js";
import { switcher } from "./controls.js";
import { html } from "./dom.js";
import { percent } from "./format.js";
import { current } from "./route.js";
import { Screen } from "./screen.js";
import { caveats } from "./views/comparison.js";
import { card } from "./widgets.js";

const AXES = {
  evaluations: { name: "evaluations", unit: "evaluations" },
  cost_usd: { name: "dollars", unit: "dollars" },
  seconds: { name: "time", unit: "seconds" },
};

function heading({ task, level }) {
  const note = `The mean over the runs that have ended, in a band that is its ${percent(1 - level)} interval.`;
  return html("div", html("h1", task ? `Best so far on ${task}` : "Best so far"), html("p.note", note));
}

function plots({ arms, direction }, redraw) {
  const colours = coloursOf(arms.map((arm) => arm.name));
  // The charts share one score axis, so that a height means the same in each.
  const everySeries = Object.keys(AXES).flatMap((against) => seriesOf(arms, against, colours));
  const scores = scoreAxisOf(everySeries, direction);
  return Object.entries(AXES).map(([against, { name, unit }]) => {
    const title = `Against ${name}`;
    const series = seriesOf(arms, against, colours);
    if (!series.length) return card(title, {}, html("p.none", `No ${unit} are known to have been used.`));
    const tools = [
      switcher("y", "Score axis", scores.choices, redraw, scores.kind),
      saveButton(`comparison-${name}`),
    ];
    return card(title, { tools }, curvesChart(series, against, scores, direction));
  });
}

const main = document.querySelector("main");
const screen = new Screen(current());
const view = screen.part(["plots"], (found) => [heading(found), plots(found, view.redraw), caveats(found)]);
screen.refresh().then(() => {
  main.replaceChildren(view);
  main.setAttribute("aria-busy", "false");
});
