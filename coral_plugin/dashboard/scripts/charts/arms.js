// A comparison's charts: mean curves with their bands, and the interval of a difference.
import { html, listen, svg } from "../dom.js";
import { better, score } from "../format.js";
import { named } from "../widgets.js";
import { add, axes, chart, clipped, frameOf } from "./frame.js";
import { endLabels, roomFor } from "./labels.js";
import { band, drawable, line, stairs } from "./marks.js";
import { offScale, offScaleRoom } from "./off_scale.js";
import { hideTooltip, positionIn, showTooltip } from "./pointer.js";
import { extent, linear, timeUnit } from "./scales.js";
import { scoreAxis } from "./score_axis.js";

// The arms that have a curve against this axis, as series for `curvesChart`.
export function seriesOf(arms, against, colours) {
  return arms
    .filter((arm) => arm.curves[against]?.x.length > 0)
    .map((arm) => ({ name: arm.name, colour: colours.get(arm.name), curve: arm.curves[against] }));
}

// The axis takes in the final intervals. Early ones can be many times wider than all the progress.
export function scoreAxisOf(series, direction) {
  const known = (values) => values.filter((value) => value !== null);
  const ends = series.flatMap(({ curve }) => [curve.low.at(-1), curve.high.at(-1)]);
  const climbs = series.map(({ curve }) => [...new Set(known(curve.mean))]);
  return scoreAxis(climbs.flat(), known(ends), direction === "minimize" ? -1 : 1, climbs);
}

// `pixelOf` places a value of the horizontal axis.
function curves(series, frame, pixelOf) {
  // An interval can reach below zero, where a logarithmic axis has no place.
  const y = (value) => drawable(Number.isNaN(frame.y(value)) ? Infinity : frame.y(value));
  const trace = (curve, field) =>
    stairs(
      curve.x.flatMap((at, index) =>
        curve[field][index] === null ? [] : [[pixelOf(at), y(curve[field][index])]],
      ),
    );
  const bandOf = ({ curve, colour }) =>
    svg("path.band", { d: band(trace(curve, "high"), trace(curve, "low")), fill: colour });
  const meanOf = ({ curve, colour }) => svg("path.series", { d: line(trace(curve, "mean")), stroke: colour });
  return clipped(frame, series.map(bandOf), series.map(meanOf));
}

function endsOf(series, scores) {
  const endOf = ({ name, colour, curve }) => ({
    name,
    colour,
    level: curve.mean.at(-1),
    value: score(curve.mean.at(-1), 6),
  });
  return series.map(endOf).filter(({ level }) => scores.holds(level));
}

// Each series has a name, a colour and a curve: lists `x`, `mean`, `low` and `high` of one length.
export function curvesChart(series, against, scores, direction) {
  const [, end] = extent(series.flatMap(({ curve }) => curve.x));
  const [unit, word] = against === "seconds" ? timeUnit(end) : [1];
  const title = {
    evaluations: "Evaluations",
    cost_usd: "US dollars spent",
    seconds: `Working time, ${word}`,
  }[against];
  const keys = series.map(({ name, colour }) => ({ name, colour, stroke: "series" }));
  const ends = endsOf(series, scores);
  const hidden = series.map(({ curve }) => curve.mean[0]).filter((start) => !scores.holds(start));
  return chart("The mean best score of each arm", 430, (root, width, height) => {
    const room = { right: roomFor(ends, width), ...offScaleRoom(scores, hidden.length > 0) };
    const frame = frameOf(root, width, height, { keys, y: scores.scale, ...room });
    const x = linear([0, end / unit || 1], [frame.left, frame.right], {
      ticks: Math.ceil(width / 150),
      whole: against === "evaluations",
    });
    const pixelOf = (at) => x(at / unit);
    add(
      root,
      axes(frame, x, title, `Best so far (${better(direction)})`),
      curves(series, frame, pixelOf),
      hidden.length > 0 && offScale(frame, scores, `Off the scale: the start, ${score(hidden[0], 6)}`),
      endLabels(ends, frame),
    );
    readOut(root, series, pixelOf, (at) => `${title}: ${score(at / unit, 4)}`);
  });
}

function readOut(root, series, pixelOf, heading) {
  const pointermove = (event) => {
    const [pixel] = positionIn(event);
    const reached = series
      .map((each) => ({ ...each, index: each.curve.x.findLastIndex((at) => pixelOf(at) <= pixel) }))
      .filter(({ index }) => index >= 0);
    if (!reached.length) return hideTooltip();
    const rows = reached.map(({ name, colour, curve, index }) =>
      html("div", named(`${name}  ${score(curve.mean[index], 6)}`, colour)),
    );
    showTooltip(event, html("strong", heading(reached[0].curve.x[reached[0].index])), rows);
  };
  listen(root, { pointermove, pointerleave: hideTooltip });
}

// One row of a forest plot. `reach` is the largest distance from zero in any row.
export function intervalBar({ difference, interval, winner }, reach) {
  if (difference === null) return null;
  const x = linear([-reach, reach], [6, 174]);
  return svg(
    winner ? "svg.interval.clear" : "svg.interval",
    { width: 180, height: 22, "aria-hidden": "true" },
    svg("path.zero", { d: "M90,0v22" }),
    interval && svg("path.span", { d: `M${x(interval[0])},11H${x(interval[1])}` }),
    svg("circle", { cx: x(difference), cy: 11, r: 4 }),
  );
}
