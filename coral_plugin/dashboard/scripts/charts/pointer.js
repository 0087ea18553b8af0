// Hovering over and clicking on the points of a chart.
import { html, listen, svg } from "../dom.js";
import { score } from "../format.js";
import { link } from "../route.js";
import { update } from "../update.js";

const REACH = 18;
const tooltip = document.querySelector("#tooltip");

export function hideTooltip() {
  tooltip.hidden = true;
}

export function showTooltip(event, ...content) {
  update(tooltip, content).hidden = false;
  const { offsetWidth, offsetHeight } = tooltip;
  const left =
    event.clientX + offsetWidth + 32 > innerWidth ? event.clientX - offsetWidth - 14 : event.clientX + 14;
  const top = Math.min(event.clientY + 14, innerHeight - offsetHeight - 8);
  Object.assign(tooltip.style, { left: `${Math.max(0, left)}px`, top: `${top}px` });
}

// Within the chart that is handling the event.
export function positionIn(event) {
  const box = event.currentTarget.getBoundingClientRect();
  return [event.clientX - box.left, event.clientY - box.top];
}

function nearest(points, [x, y]) {
  let [found, least] = [null, REACH ** 2];
  for (const point of points) {
    const distance = (point.x - x) ** 2 + (point.y - y) ** 2;
    if (distance < least) [found, least] = [point, distance];
  }
  return found;
}

function describe({ seq, agent, role, status, score: value, title, direction, judge }) {
  return [
    html("strong", `#${seq}  ${value === null ? status : score(value)}`),
    html("div", title),
    html("div.note", [agent, role, direction].filter(Boolean).join(" · ")),
    judge && value !== null && html("div.note", `Scored by a model, ${judge}`),
  ];
}

function pointAt(event, point) {
  const ring = event.currentTarget.querySelector(".passing");
  event.currentTarget.toggleAttribute("data-pointing", Boolean(point));
  ring.setAttribute("visibility", point ? "visible" : "hidden");
  if (!point) return hideTooltip();
  ring.setAttribute("transform", `translate(${point.x},${point.y})`);
  showTooltip(event, describe(point.attempt));
}

// Each point has x, y and attempt.
export function pointAtAttempts(root, points) {
  root.append(svg("circle.ring.passing", { r: 8, visibility: "hidden" }));
  listen(root, {
    pointermove: (event) => pointAt(event, nearest(points, positionIn(event))),
    pointerleave: (event) => pointAt(event, null),
    click: (event) => {
      const point = nearest(points, positionIn(event));
      if (point) location.hash = link("attempt", point.attempt.seq);
    },
  });
}
