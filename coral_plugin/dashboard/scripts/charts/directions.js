// The board over time: each direction's best, its share of the effort, and how concentrated that is.
import { svg } from "../dom.js";
import { better, percent, plural } from "../format.js";
import { recordsIn, seriesKeys } from "../history.js";
import { add, axes, chart, clipped, frameOf } from "./frame.js";
import { band, dots, drawable, line, stairs } from "./marks.js";
import { offScale, offScaleRoom, placed } from "./off_scale.js";
import { pointAtAttempts } from "./pointer.js";
import { linear } from "./scales.js";

const SAMPLES = 60;

function veil(frame, position) {
  const box = {
    x: position,
    y: frame.top,
    width: frame.right - position + 6,
    height: frame.bottom - frame.top,
  };
  return [svg("rect.veil", box), svg("path.cursor", { d: `M${position},${frame.top}V${frame.bottom}` })];
}

// A chart over evaluations with a cursor, past which it is veiled.
function replayed(label, height, replay, options, draw) {
  return chart(label, height, (root, width, tall) => {
    const frame = frameOf(root, width, tall, options);
    const x = linear([0, replay.end || 1], [frame.left, frame.right], {
      ticks: Math.ceil(width / 130),
      whole: true,
    });
    const contents = () => replay.at() < replay.end && veil(frame, x(replay.at()));
    const cursor = svg("g.replayed", { contents }, contents());
    add(root, axes(frame, x, "Evaluations", options.title), draw(frame, x, root), cursor);
  });
}

export function directionRecords(history) {
  const own = new Map([...history.colours.direction.keys()].map((name) => [name, []]));
  for (const attempt of history.graded) own.get(attempt.direction)?.push(attempt);
  return [...own].map(([name, attempts]) => ({
    name,
    colour: history.colours.direction.get(name),
    last: attempts.at(-1),
    records: recordsIn(attempts, history.sign),
  }));
}

export function bestsChart(history, directions, scores, replay) {
  const hidden = directions
    .flatMap(({ records }) => records)
    .filter(({ score }) => !scores.holds(score)).length;
  const options = {
    keys: seriesKeys(history, "direction"),
    y: scores.scale,
    title: `Score (${better(history.goal)})`,
    ...offScaleRoom(scores, hidden > 0),
  };
  return replayed("Each direction's best score", 330, replay, options, (frame, x, root) => {
    const points = directions.flatMap(({ records, colour }) =>
      records.map((attempt) => ({
        attempt,
        colour,
        x: x(attempt.place),
        ...placed(attempt.score, frame, scores),
      })),
    );
    const lines = directions.map(({ records, colour, last }) => {
      const steps = records.map((attempt) => [x(attempt.place), drawable(frame.y(attempt.score))]);
      return svg("path.series", { d: line(stairs(steps, x(last.place))), stroke: colour });
    });
    pointAtAttempts(root, points);
    return [
      clipped(frame, lines),
      hidden > 0 && offScale(frame, scores, `Off the scale: ${plural(hidden, "score")}`),
      dots(points, points.length > 300 ? 1.5 : 3, "nodes"),
    ];
  });
}

// At each sampled evaluation, every direction's share of the `window` labelled attempts up to it.
function shares(history, window) {
  const labelled = history.graded.filter((attempt) => attempt.direction);
  const stride = Math.ceil(labelled.length / SAMPLES);
  const counts = new Map([...history.colours.direction.keys()].map((name) => [name, 0]));
  const tally = (attempt, change) =>
    attempt && counts.set(attempt.direction, counts.get(attempt.direction) + change);
  return labelled.flatMap((attempt, index) => {
    tally(attempt, 1);
    tally(labelled[index - window], -1);
    if (index % stride && index < labelled.length - 1) return [];
    let sum = 0;
    const tops = [...counts.values()].map((number) => (sum += number) / Math.min(window, index + 1));
    return [{ place: attempt.place, tops }];
  });
}

export function effortChart(history, window, replay) {
  const samples = shares(history, window);
  const options = {
    keys: seriesKeys(history, "direction"),
    y: (range) => linear([0, 1], range, { ticks: 5 }),
    yFormat: percent,
    title: "Share of attempts",
  };
  return replayed("Each direction's share of the effort", 330, replay, options, (frame, x) => {
    const edge = (index) => samples.map(({ place, tops }) => [x(place), frame.y(tops[index] ?? 0)]);
    return [...history.colours.direction].map(([name, colour], index) =>
      svg("path.area", { d: band(edge(index), edge(index - 1)), fill: colour }, svg("title", name)),
    );
  });
}

export function concentrationChart(frames, replay) {
  const options = { y: (range) => linear([0, 1], range, { ticks: 2 }), title: "HHI" };
  return replayed("The concentration of effort", 160, replay, options, (frame, x) => {
    const points = frames.filter(({ hhi }) => hhi !== null).map(({ at, hhi }) => [x(at), frame.y(hhi)]);
    return svg("path.best", { d: line(points) });
  });
}
