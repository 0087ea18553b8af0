// The best score so far, over every attempt as a point.
import { NEUTRAL } from "../colours.js";
import { svg } from "../dom.js";
import { better, count, plural, score } from "../format.js";
import { seriesKeys } from "../history.js";
import { add, axes, chart, clipped, frameOf } from "./frame.js";
import { NARROW, endLabels, roomFor } from "./labels.js";
import { dots, drawable, line, stairs } from "./marks.js";
import { offScale, offScaleRoom, placed } from "./off_scale.js";
import { pointAtAttempts } from "./pointer.js";
import { linear, timeUnit } from "./scales.js";

const FAILURE_ROW = 22;

// An axis has the attempt's field, how much of that makes one unit, and a title.
function axisOf(name, last) {
  if (name === "dollars") return { field: "dollars", unit: 1, title: "US dollars spent" };
  if (name === "evaluations") return { field: "place", unit: 1, title: "Evaluations" };
  const [unit, word] = timeUnit(last.seconds);
  return { field: "seconds", unit, title: `Working time, ${word}` };
}

function keysOf(history, by, anyFailed) {
  return [
    { name: "Best so far", stroke: "best" },
    ...(anyFailed ? [{ name: "No score", colour: NEUTRAL, shape: "cross" }] : []),
    ...seriesKeys(history, by),
  ];
}

// Set apart, since at the foot of a minimised score's axis a failure would pass for a record.
function failureRow({ left, right, floor }) {
  return [
    svg("rect.apart", {
      x: left,
      y: floor - FAILURE_ROW + 2,
      width: right - left + 6,
      height: FAILURE_ROW - 2,
    }),
    svg("text.small", { x: left - 8, y: floor - 6, "text-anchor": "end" }, "none"),
  ];
}

function offScaleWords(hidden) {
  const seed = hidden.find((attempt) => attempt.seq === 0);
  if (!seed) return `Off the scale: ${plural(hidden.length, "attempt")}`;
  const more = hidden.length > 1 ? `, and ${count(hidden.length - 1)} more` : "";
  return `Off the scale: the seed, ${score(seed.score, 6)}${more}`;
}

function labelsOf(references, best, width) {
  const labels = references.map(([name, level]) => ({
    name,
    level,
    value: score(level, width < NARROW ? 7 : 10),
  }));
  const name = width < NARROW ? "Best" : "Best of this run";
  return best ? [...labels, { name, level: best.score, value: score(best.score), strong: true }] : labels;
}

function lookOf(value, frame, scores) {
  return value === null
    ? { y: frame.floor - FAILURE_ROW / 2 + 1, shape: "cross" }
    : placed(value, frame, scores);
}

function marks(points, records, frame, scores) {
  const radius = points.length > 3000 ? 1.6 : points.length > 500 ? 2.5 : 3.5;
  const steps = records.map(({ x, attempt }) => [x, drawable(frame.y(attempt.score))]);
  const inSight = records.filter(({ attempt }) => scores.holds(attempt.score));
  return [
    dots(points, radius),
    clipped(frame, svg("path.best", { d: line(stairs(steps, frame.right)) })),
    records.length <= 100 && dots(inSight, radius + 1.2, "records"),
  ];
}

// `references` are [name, score] pairs, and `scores` a scoreAxis.
export function progressChart(history, { references, scores, against, by }) {
  const { graded, records, best } = history;
  const { field, unit, title } = axisOf(against, graded.at(-1));
  const anyFailed = graded.some((attempt) => attempt.score === null);
  const hidden = graded.filter((attempt) => attempt.score !== null && !scores.holds(attempt.score));
  const lines = references.filter(([, value]) => scores.holds(value));
  return chart("The best score so far, and every attempt", 430, (root, width, height) => {
    const labels = labelsOf(lines, best, width);
    const { above, below } = offScaleRoom(scores, hidden.length > 0);
    const room = { right: roomFor(labels, width), above, below: below + (anyFailed ? FAILURE_ROW : 0) };
    const frame = frameOf(root, width, height, {
      keys: keysOf(history, by, anyFailed),
      y: scores.scale,
      ...room,
    });
    const x = linear([0, graded.at(-1)[field] / unit || 1], [frame.left + 8, frame.right], {
      ticks: Math.ceil(width / 150),
      whole: field === "place",
    });
    const pointOf = (attempt) => ({
      attempt,
      x: x(attempt[field] / unit),
      colour: history.colourOf(attempt, by),
      ...lookOf(attempt.score, frame, scores),
    });
    const points = graded.map(pointOf);
    add(
      root,
      axes(frame, x, title, `Score (${better(history.goal)})`),
      lines.map(([, value]) =>
        svg("path.reference", { d: `M${frame.left},${frame.y(value)}H${frame.right}` }),
      ),
      anyFailed && failureRow(frame),
      hidden.length > 0 && offScale(frame, scores, offScaleWords(hidden)),
      marks(points, records.map(pointOf), frame, scores),
      endLabels(labels, frame),
    );
    pointAtAttempts(root, points);
  });
}
