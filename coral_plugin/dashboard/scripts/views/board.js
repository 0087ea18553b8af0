// The direction board, with a slider that replays it.
import { bestsChart, concentrationChart, directionRecords, effortChart } from "../charts/directions.js";
import { saveButton } from "../charts/save.js";
import { scoreAxis } from "../charts/score_axis.js";
import { switcher } from "../controls.js";
import { html } from "../dom.js";
import { count, plural } from "../format.js";
import { historyOf } from "../history.js";
import { card, empty } from "../widgets.js";
import { Replay } from "./replay.js";
import { atWork, sortingOf, standings } from "./standings.js";

function provenance({ verifier, model, pending, unverified }, state) {
  const source =
    verifier === "claim"
      ? "Labels are taken on trust, and no verifier checks them."
      : `Labels are by ${model ?? verifier}.`;
  return [
    source,
    pending && `${plural(pending, "label")} pending${state === "running" ? "" : " until a resume"}.`,
    unverified && `${plural(unverified, "label")} could not be verified.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function charts(history, board, replay, redraw) {
  const directions = directionRecords(history);
  const values = (attempts) => attempts.map((attempt) => attempt.score);
  const bests = directions.flatMap(({ records }) => values(records));
  const scores = scoreAxis(bests, [], history.sign, [values(history.records)]);
  // Over a long run the board's own window would show only noise.
  const window = Math.max(board.window, Math.round(replay.end / 300) * 10);
  const tools = [switcher("y", "Score axis", scores.choices, redraw, scores.kind), saveButton("directions")];
  const meaning = `Over the last ${board.window} attempts. 1 is everyone on one direction, and 1/n an even spread over n.`;
  return [
    html(
      "div.pair",
      card(
        "Best of each direction",
        { note: "A line ends at its last attempt.", tools },
        bestsChart(history, directions, scores, replay),
      ),
      card(
        "Share of effort",
        { note: `Over the last ${count(window)} attempts.`, tools: saveButton("effort") },
        effortChart(history, window, replay),
      ),
    ),
    card(
      "Concentration",
      { note: meaning, tools: saveButton("concentration") },
      concentrationChart(board.frames, replay),
    ),
  ];
}

function noBoard({ labels, working }) {
  if (!labels)
    return empty(
      "This run has no direction board",
      "Start one with `--strategy board`, or have a model label this run's attempts with `coral relabel`.",
    );
  return [
    empty("No direction yet", "Directions appear as agents claim them and their attempts are labelled."),
    working.length > 0 && card("At work", {}, atWork(working)),
  ];
}

export function board(screen) {
  const replay = new Replay();
  const draw = (state, rows, found) => {
    replay.load(found.frames);
    if (!found.frames.length) return noBoard(found);
    const history = historyOf(rows);
    const sorting = sortingOf(history, view.redraw);
    const contents = () => standings(found, replay.frame(), history, sorting);
    const note = `${sorting.inWords()} Click a direction to open it. ${provenance(found.labels, state)}`;
    const trial = found.directions.some((each) => each.on_trial) && " One on trial is too young to judge.";
    const footnote = html(
      "p.note.footnote",
      found.meaning,
      trial,
      " Wanted is how many agents should be there.",
    );
    // The charts come first, since the table grows as it is replayed.
    const [pair, concentration] = history.colours.direction.size
      ? charts(history, found, replay, view.redraw)
      : [];
    return [
      pair,
      card("Directions", { note }, html("div.replayed", { contents }, contents()), footnote),
      concentration,
    ];
  };
  const pick = (run, ...rest) => [run.state, ...rest];
  const view = screen.part(["summary", "attempts", "board"], draw, { pick });
  return [replay.node, view];
}
