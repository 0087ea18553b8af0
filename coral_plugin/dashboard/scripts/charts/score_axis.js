// How a score axis is stretched: over the search, over everything, by logarithm, or over the better half alone.
import { option } from "../route.js";
import { extent, linear, logarithmic, padded } from "./scales.js";

const WIDE_RATIO = 20;
// A cliff is a gap past which a score lies this many times further from the best than all before it.
const CLIFF = 5;
const LEAST_FRAMED = 2 / 3;
const FIRST_STEPS = 2;

// The scores on the better side of a cliff, or null if there is none. `ranked` has the best first.
// A search that has converged has cliffs too, so only the first steps of each climb may lie beyond one.
function beforeCliff(ranked, climbs, sign) {
  const behind = (value) => sign * (ranked[0] - value);
  for (let kept = Math.ceil(ranked.length * LEAST_FRAMED); kept < ranked.length; kept++) {
    const edge = behind(ranked[kept - 1]);
    if (!edge || behind(ranked[kept]) <= CLIFF * edge) continue;
    const isFramed = (climb) => climb.length <= FIRST_STEPS || behind(climb[FIRST_STEPS]) <= edge;
    if (climbs.every(isFramed)) return ranked.slice(0, kept);
  }
  return null;
}

// The extent of `scores`, and of those `lines` that lie among them or not far ahead.
function around(scores, lines, sign) {
  const [least, most] = extent(scores);
  const reach = 2 * (most - least);
  const [from, to] = sign < 0 ? [least - reach, most] : [least, most + reach];
  return extent([least, most, ...lines.filter((value) => value >= from && value <= to)]);
}

// `scores` are the points, and `lines` further values to show. `sign` is 1 where higher is better.
// Each of `climbs` lists the successive bests of one search.
export function scoreAxis(scores, lines, sign, climbs) {
  const [low, high] = extent([...scores, ...lines]);
  const sorted = [...Float64Array.from(scores).sort()];
  const ranked = sign < 0 ? sorted : sorted.reverse();
  const search = beforeCliff(ranked, climbs, sign);
  const choices = {
    ...(search && { search: "The search" }),
    linear: "Linear",
    ...(low > 0 && high > 3 * low && { log: "Log" }),
    ...(scores.length > 3 && { top: "Top half" }),
  };
  // A few near-zero scores of a maximised task are no reason to squeeze the good ones together.
  const whole = sign < 0 && low > 0 && high / low > WIDE_RATIO ? "log" : "linear";
  const kind = Object.hasOwn(choices, option("y")) ? option("y") : search ? "search" : whole;
  const framed = { search, top: ranked.slice(0, Math.ceil(ranked.length / 2)) }[kind];
  const domain = framed ? around(framed, lines, sign) : [low, high];
  return {
    choices,
    kind,
    sign,
    holds: (value) => value >= domain[0] && value <= domain[1],
    scale: (range) => (kind === "log" ? logarithmic(domain, range) : linear(padded(domain), range)),
  };
}
