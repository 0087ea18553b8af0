// The family tree of a run's attempts.
import { NEUTRAL } from "../colours.js";
import { html, svg } from "../dom.js";
import { count, score } from "../format.js";
import { seriesKeys } from "../history.js";
import { add, chart } from "./frame.js";
import { legend, widthOf } from "./labels.js";
import { at, dots } from "./marks.js";
import { pointAtAttempts } from "./pointer.js";
import { extent, linear } from "./scales.js";
import { layOut } from "./tree_layout.js";

const ROLE_SHAPES = new Map([
  ["explorer", "triangle"],
  ["optimizer", "square"],
]);
const MARGIN = 30;

function keysOf(history, by) {
  const any = (test) => history.attempts.some(test);
  return [
    history.line.length > 1 && { name: "Winning line", stroke: "winning" },
    any((attempt) => attempt.sources.length) && { name: "Inspired by", stroke: "inspired" },
    any((attempt) => attempt.role === "explorer") && { name: "Explorer", colour: NEUTRAL, shape: "triangle" },
    any((attempt) => attempt.role === "optimizer") && { name: "Optimizer", colour: NEUTRAL, shape: "square" },
    any((attempt) => attempt.score === null) && { name: "No score", colour: NEUTRAL, hollow: true },
    ...seriesKeys(history, by),
  ].filter(Boolean);
}

function edge(from, to) {
  const middle = (from.x + to.x) / 2;
  return `M${at(from.x, from.y)}C${at(middle, from.y)} ${at(middle, to.y)} ${at(to.x, to.y)}`;
}

// An arc with an arrowhead, which stops short of the attempt that took the idea.
function arrow(from, to, gap) {
  const bend = {
    x: (from.x + to.x) / 2 + (to.y - from.y) * 0.15,
    y: (from.y + to.y) / 2 - Math.min(40, Math.abs(to.x - from.x) * 0.25),
  };
  const angle = Math.atan2(to.y - bend.y, to.x - bend.x);
  const back = (distance, turn = 0) =>
    at(to.x - distance * Math.cos(angle + turn), to.y - distance * Math.sin(angle + turn));
  return {
    arc: `M${at(from.x, from.y)}Q${at(bend.x, bend.y)} ${back(gap)}`,
    head: `M${back(gap)}L${back(gap + 7, 0.22)}L${back(gap + 7, -0.22)}z`,
  };
}

function joined(points, attempts) {
  return attempts
    .filter((attempt) => points.has(attempt.parent))
    .map((attempt) => edge(points.get(attempt.parent), points.get(attempt.seq)))
    .join("");
}

function edges(points, history, radius) {
  const arrows = history.attempts.flatMap((attempt) =>
    attempt.sources.map((seq) => arrow(points.get(seq), points.get(attempt.seq), radius + 2)),
  );
  return [
    svg("path.descent", { d: joined(points, history.attempts) }),
    svg(
      "g",
      { opacity: arrows.length > 60 ? 0.35 : 1 },
      svg("path.inspired", { d: arrows.map(({ arc }) => arc).join("") }),
      radius > 3 && svg("path.arrowhead", { d: arrows.map(({ head }) => head).join("") }),
    ),
  ];
}

function flag(point, text, width, top) {
  const half = widthOf(text) * 0.55;
  const x = Math.max(half, Math.min(width - half, point.x));
  return [
    svg("path.leader", { d: `M${point.x},${point.y - 10}V${top + 18}` }),
    svg("circle.ring", { cx: point.x, cy: point.y, r: 10 }),
    svg("text.strong.flag", { x, y: top + 12, "text-anchor": "middle" }, text),
  ];
}

function generations(x, top, bottom, middle) {
  const mark = (tick) => [
    svg("path.grid", { d: `M${x(tick)},${top}V${bottom + 6}` }),
    svg("text", { x: x(tick), y: bottom + 22, "text-anchor": "middle" }, tick ? count(tick) : "seed"),
  ];
  const title = svg(
    "text",
    { x: middle, y: bottom + 42, "text-anchor": "middle" },
    "Generations from the seed",
  );
  return [x.ticks.map(mark), title];
}

// `column` and `row` are the pixels between neighbours.
function marks(points, history, column, row) {
  const radius = Math.round(Math.max(1.6, Math.min(7, column * 0.4, row * 0.45)) * 10) / 10;
  // In a crowded tree, the attempts that others were built on stay large enough to tell apart.
  const large = points.size > 1000 ? radius : Math.max(radius, Math.min(5, column * 0.4));
  const { leaf = [], parent = [] } = Object.groupBy(points.values(), (point) =>
    point.isParent ? "parent" : "leaf",
  );
  const winning = svg("path.winning", { d: joined(points, history.line) });
  const nodes = [dots(leaf, radius, "nodes"), dots(parent, large, large > radius ? "records" : "nodes")];
  // Where generations touch, their marks would bury the line.
  return [edges(points, history, radius), column < 3 * large ? [nodes, winning] : [winning, nodes]];
}

export function treeChart(history, by, zoom) {
  const nodes = [...layOut(history.attempts, history.line).values()];
  const [highest, lowest] = extent(nodes.map((node) => node.row));
  const [, deepest] = extent(nodes.map((node) => node.depth));
  const draw = (root, width, height) => {
    const key = legend(root, keysOf(history, by), MARGIN / 2, width / zoom);
    const [top, bottom] = [key.height + 30, height - 52];
    const x = linear([0, deepest || 1], [MARGIN, width - MARGIN], {
      ticks: Math.ceil(width / 130),
      whole: true,
    });
    const y = linear([highest - 0.5, lowest + 0.5], [top, bottom]);
    const pointOf = ({ attempt, depth, row, children }) => ({
      attempt,
      isParent: children.length > 0,
      x: x(depth),
      y: y(row),
      colour: history.colourOf(attempt, by),
      shape: ROLE_SHAPES.get(attempt.role),
      hollow: attempt.score === null,
    });
    const points = new Map(nodes.map((node) => [node.attempt.seq, pointOf(node)]));
    const best = points.get(history.best?.seq);
    // When zoomed, the top of the tree may be out of sight.
    const flagTop = zoom > 1 && best ? Math.max(key.height, best.y - 70) : key.height;
    add(
      root,
      key.node,
      generations(x, top, bottom, width / zoom / 2),
      marks(points, history, x(1) - x(0), y(1) - y(0)),
      best && flag(best, `Best: #${best.attempt.seq}, ${score(best.attempt.score)}`, width, flagTop),
    );
    pointAtAttempts(root, [...points.values()]);
    return best;
  };
  const height = Math.max(320, Math.min(680 * zoom, 150 + (lowest - highest + 1) * 34));
  const drawing = chart("The family tree of the attempts", height, draw, zoom);
  return html("div.panner", { key: zoom, tabindex: 0 }, drawing);
}
