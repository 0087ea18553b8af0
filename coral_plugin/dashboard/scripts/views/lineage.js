// The family tree, and the line that leads from the seed to the best attempt.
import { saveButton } from "../charts/save.js";
import { treeChart } from "../charts/tree.js";
import { chosen, paged, switcher } from "../controls.js";
import { plural, signed } from "../format.js";
import { colouredBy, colourings, gainOf, historyOf } from "../history.js";
import { card, empty } from "../widgets.js";
import { attemptTable } from "./attempt_table.js";

const ZOOMS = { 1: "Fit", 3: "3×", 10: "10×", 30: "30×" };

function winningLine(history, redraw) {
  const [seed, opening, ...later] = history.line;
  const [shown, more] = paged(later.reverse(), redraw);
  const agents = new Set([opening, ...later].map((attempt) => attempt.agent)).size;
  const listed = more ? `Listed are the last ${shown.length} and the first` : "Each is listed";
  const sense = history.sign < 0 ? " Lower is better, so a step forward is negative." : "";
  const note = `${plural(later.length + 1, "step")} by ${plural(agents, "agent")} from the seed to the best. ${listed}, newest first, with its gain over the score before it.${sense}`;
  const gain = ["Gain", (attempt) => signed(gainOf(history, attempt)?.change ?? null), "number"];
  return card(
    "The winning line",
    { note },
    attemptTable(history, [...shown, opening, seed], { more: [gain] }),
    more,
  );
}

export function lineage(screen) {
  const view = screen.part(["attempts"], (rows) => {
    const history = historyOf(rows);
    if (history.attempts.length < 2)
      return empty("Only the seed so far", "The tree grows as agents submit attempts.");
    const tools = [
      switcher("by", "Colour by", colourings(history), view.redraw),
      switcher("zoom", "Zoom", ZOOMS, view.redraw),
      saveButton("lineage"),
    ];
    const tree = treeChart(history, colouredBy(history), Number(chosen("zoom", ZOOMS)));
    const note = "Each attempt hangs from the one that it was built on. Click one to open it.";
    return [
      card("Lineage", { note, tools }, tree),
      history.line.length > 1 && winningLine(history, view.redraw),
    ];
  });
  return view;
}
