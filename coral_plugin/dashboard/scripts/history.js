// A run's attempts, with what several views derive from them.
import { NEUTRAL, agentColour, coloursOf } from "./colours.js";
import { chosen } from "./controls.js";

const SHORT_LEGEND = 6;
const derived = new WeakMap();

export function historyOf(table) {
  if (!derived.has(table)) derived.set(table, derive(table));
  return derived.get(table);
}

// Those of `graded`, which are in the order that gradings ended, that beat all before them.
export function recordsIn(graded, sign) {
  const records = [];
  for (const attempt of graded) {
    if (attempt.score === null) continue;
    if (!records.length || sign * attempt.score > sign * records.at(-1).score) records.push(attempt);
  }
  return records;
}

function derive({ columns, rows, goal, judged }) {
  const sign = goal === "minimize" ? -1 : 1;
  const attempts = rows.map((row) => {
    const attempt = {};
    columns.forEach((name, index) => (attempt[name] = row[index]));
    return attempt;
  });
  const bySeq = new Map(attempts.map((attempt) => [attempt.seq, attempt]));
  for (const [model, seqs] of Object.entries(judged)) for (const seq of seqs) bySeq.get(seq).judge = model;
  const graded = attempts.filter((attempt) => attempt.place !== null).sort((a, b) => a.place - b.place);
  const records = recordsIn(graded, sign);
  // Of equal scores the first submitted is the best, as in `coral log`.
  const best = records.length ? attempts.find((attempt) => attempt.score === records.at(-1).score) : null;
  const line = [];
  for (let step = best; step; step = bySeq.get(step.parent)) line.push(step);
  const agents = [...new Set(attempts.slice(1).map((attempt) => attempt.agent))];
  agents.sort(new Intl.Collator("en", { numeric: true }).compare);
  const colours = {
    agent: new Map(agents.map((name) => [name, agentColour(name)])),
    direction: coloursOf(graded.map((attempt) => attempt.direction).filter(Boolean)),
  };
  const colourOf = (attempt, by) => colours[by].get(attempt[by]) ?? NEUTRAL;
  return { attempts, bySeq, graded, records, best, line: line.reverse(), goal, sign, colours, colourOf };
}

// The choices of what to colour by, the default first.
export function colourings(history) {
  return history.colours.direction.size ? { direction: "Direction", agent: "Agent" } : { agent: "Agent" };
}

// Agents and directions share one palette, so a view colours only one of the two.
export function colouredBy(history) {
  return chosen("by", colourings(history));
}

// The entries of a legend. In a long one the winner's comes first, since its end may be cut.
export function seriesKeys(history, by) {
  const keys = [...history.colours[by]].map(([name, colour]) => ({ name, colour }));
  const isWinner = ({ name }) => name === history.best?.[by];
  return keys.length > SHORT_LEGEND ? keys.sort((a, b) => isWinner(b) - isWinner(a)) : keys;
}

// How far a score lies from that of the nearest ancestor that has one, as { change, over }.
export function gainOf(history, attempt) {
  let over = history.bySeq.get(attempt.parent);
  while (over && over.score === null) over = history.bySeq.get(over.parent);
  return attempt.score !== null && over ? { change: attempt.score - over.score, over } : null;
}
