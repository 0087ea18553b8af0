// A chart's place on the page, and its axes.
import { html, svg } from "../dom.js";
import { alike } from "../format.js";
import { refill } from "../update.js";
import { NARROW, legend, widthOf } from "./labels.js";

const NARROWEST_FILE = 900;

// `draw(root, width, height)` fills an <svg>, and is called again whenever the width changes. It may give the point
// on which the box around the chart should first be centred. `zoom` is how many times wider than that box it is.
export function chart(label, height, draw, zoom = 1) {
  let centre = null;
  const drawing = (width, tall, isForFile) => {
    const size = { width, height: tall, viewBox: `0 0 ${width} ${tall}` };
    const root = Object.assign(svg("svg", { ...size, role: "img", "aria-label": label }), { isForFile });
    centre = draw(root, width, tall);
    return root;
  };
  const contents = ({ clientWidth }, isForFile = false) => {
    const width = isForFile ? Math.max(clientWidth, NARROWEST_FILE) : clientWidth;
    // It has no width until the rest of its view has loaded and it is put on the page.
    if (!width) return null;
    const root = drawing(width, height, isForFile);
    return isForFile ? drawing(width, height + (root.legendHeight ?? 0), true) : root;
  };
  const holder = html("div.chart", { contents, style: { height: `${height}px`, width: `${100 * zoom}%` } });
  const observer = new ResizeObserver(() => {
    if (!holder.clientWidth) return;
    const [isFirst, box] = [!holder.firstChild, holder.parentElement];
    refill(holder);
    if (isFirst && centre) box.scrollTo(centre.x - box.clientWidth / 2, centre.y - box.clientHeight / 2);
  });
  observer.observe(holder);
  return holder;
}

export function add(root, ...children) {
  root.append(svg("g", children));
}

// The box inside the axes. `y(range)` makes the vertical scale, whose labels decide the left margin.
export function frameOf(root, width, height, { keys = [], y, right = 26, above = 0, below = 0, ...rest }) {
  const { ticks } = y([1, 0]);
  const yFormat = rest.yFormat ?? alike(ticks, 13);
  const left = 34 + Math.max(22, ...ticks.map((tick) => widthOf(yFormat(tick))));
  const key = legend(root, keys, width < NARROW ? 0 : left, width < NARROW ? width : width - right + 12);
  root.append(key.node);
  const box = {
    width,
    left,
    right: width - right,
    top: key.height + above,
    bottom: height - 44 - below,
    floor: height - 44,
  };
  return { ...box, y: y([box.bottom, box.top]), yFormat };
}

export function axes(frame, x, xTitle, yTitle, xFormat = alike(x.ticks, 13)) {
  const { left, right, top, bottom, floor, y } = frame;
  const level = (tick) => [
    svg("path.grid", { d: `M${left},${Math.round(y(tick)) + 0.5}H${right}` }),
    svg("text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, frame.yFormat(tick)),
  ];
  const mark = (tick) => [
    svg("path.axis", { d: `M${x(tick)},${floor}v5` }),
    svg("text", { x: x(tick), y: floor + 19, "text-anchor": "middle" }, xFormat(tick)),
  ];
  return svg(
    "g",
    y.ticks.map(level),
    x.ticks.map(mark),
    svg("path.axis", { d: `M${left},${floor + 0.5}H${right}` }),
    svg("text", { x: (left + right) / 2, y: floor + 39, "text-anchor": "middle" }, xTitle),
    svg(
      "text",
      { transform: `translate(13,${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" },
      yTitle,
    ),
  );
}

export function clipped({ left, right, top, bottom }, ...children) {
  // Two boxes of one size may share a name, and a chart that is drawn again keeps its own.
  const id = `clip-${[left, right, top, bottom].map(Math.round).join("-")}`;
  const box = svg("rect", {
    x: left - 2,
    y: top,
    width: Math.max(0, right - left + 4),
    height: Math.max(0, bottom - top),
  });
  return [svg("clipPath", { id }, box), svg("g", { "clip-path": `url(#${id})` }, children)];
}
