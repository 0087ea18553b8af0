// The table of directions at one moment of the board.
import { NEUTRAL } from "../colours.js";
import { html } from "../dom.js";
import { UNKNOWN, count, plural, score, signed } from "../format.js";
import { Sorting, table } from "../table.js";
import { agentLink, attemptLink, badge, directionLink, judgeMark } from "../widgets.js";

export const NEW = "NEW";
export const UNTRIED = "A direction that nobody has tried";

export function sortingOf(history, changed) {
  const by = (heading, field, more) => ({ heading, value: (row) => row[field] ?? null, ...more });
  const orders = {
    best: by("Best", "best", {
      rises: history.sign < 0,
      noun: "best score",
      words: ["the leader", "the last"],
    }),
    name: by("Direction", "name", { rises: true, words: ["A", "Z"] }),
    evaluations: by("Evaluations", "evaluations"),
    credit: by("Total credit", "credit"),
    yield: by("Yield", "yield"),
    potential: by("Potential", "potential"),
    wanted: by("Wanted", "wanted"),
  };
  return new Sorting(orders, changed);
}

// Those who hold a claim have a `method`, and a Shepherd's agents a `role`.
export function atWork(agents) {
  return agents.map(({ agent, method, role }) =>
    html("div", { key: agent }, agentLink(agent), html("span.note", ` ${method ?? role}`)),
  );
}

export function marksOf({ provisional, on_trial: isOnTrial, findings }) {
  return [
    provisional && badge("provisional"),
    isOnTrial && badge("on trial"),
    findings > 0 && badge("found", plural(findings, "finding")),
  ];
}

function rowsOf(board, frame, history) {
  const names = new Set(board.directions.map(({ name }) => name));
  const rows = frame.rows.map(([index, evaluations, best, seq, yielded, potential, wanted], place) => {
    const direction = board.directions[index];
    const figures = {
      evaluations,
      best,
      seq,
      yield: yielded,
      potential,
      wanted,
      credit: frame.credits[place],
    };
    const agents = [
      ...direction.claims,
      ...board.working.filter((each) => each.direction === direction.name),
    ];
    return {
      ...direction,
      ...figures,
      agents,
      colour: history.colours.direction.get(direction.name) ?? NEUTRAL,
    };
  });
  const exploring = board.working.filter((each) => !names.has(each.direction));
  return [
    ...rows,
    { ...frame.new, name: NEW, mechanism: UNTRIED, colour: NEUTRAL, best: null, agents: exploring },
  ];
}

function gaugeOf(rows) {
  const potentials = rows.map((row) => row.potential);
  const least = Math.min(0, ...potentials);
  const span = Math.max(...potentials) - least || 1;
  const style = (row) => ({ width: `${(100 * (row.potential - least)) / span}%`, background: row.colour });
  return (row) => html("div.meter", html("div", { style: style(row) }));
}

export function standings(board, frame, history, sorting) {
  const rows = sorting.sorted(rowsOf(board, frame, history));
  // Claims, trials and findings belong to the present.
  const isNow = frame === board.frames.at(-1);
  const about = (row) => [
    html("strong", directionLink(row.name, row.colour)),
    isNow && marksOf(row),
    html("p.remark", row.mechanism),
  ];
  const best = (row) => [attemptLink(row.seq, score(row.best)), judgeMark(history.bySeq.get(row.seq)?.judge)];
  const columns = [
    ["Direction", about, "wide"],
    ["Evaluations", (row) => (row.name === NEW ? UNKNOWN : count(row.evaluations)), "number"],
    ["Best", (row) => (row.best === null ? UNKNOWN : best(row)), "number"],
    ["Total credit", (row) => score(row.credit, 4), "number"],
    ["Yield", (row) => score(row.yield, 4), "number"],
    ["Potential", (row) => signed(row.potential), "number"],
    ["", gaugeOf(rows), "gauge"],
    ["Wanted", (row) => row.wanted, "number"],
    isNow &&
      rows.some((row) => row.agents.length) && [
        board.working.length ? "At work" : "Claimed by",
        (row) => atWork(row.agents),
        "workers",
      ],
  ];
  return table(columns, rows, (row) => row.name, sorting);
}
