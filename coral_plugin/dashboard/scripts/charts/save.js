// Saves a chart as an SVG file that looks the same outside the page.
import { download, html, svg } from "../dom.js";

const PAINT = [
  ...[
    "fill",
    "fill-opacity",
    "stroke",
    "stroke-width",
    "stroke-opacity",
    "stroke-dasharray",
    "stroke-linejoin",
  ],
  ...["stroke-linecap", "paint-order", "opacity", "font-family", "font-size", "font-weight"],
];

// It is drawn afresh, with its whole legend, and stands on the page for a moment to take on the page's styles.
function standalone(holder) {
  const root = holder.appendChild(holder.contents(holder, true));
  const painted = [...root.querySelectorAll("path, text, circle, rect")].map((node) => {
    const style = getComputedStyle(node);
    return [node, PAINT.map((name) => [name, style.getPropertyValue(name)])];
  });
  root.remove();
  for (const [node, paint] of painted) for (const [name, value] of paint) node.setAttribute(name, value);
  for (const node of root.querySelectorAll(".passing")) node.remove();
  const fill = getComputedStyle(holder.closest(".card")).backgroundColor;
  root.prepend(svg("rect", { width: "100%", height: "100%", fill }));
  return new XMLSerializer().serializeToString(root);
}

// It saves the chart of the card that it is in.
export function saveButton(name) {
  const onclick = (event) => {
    const holder = event.currentTarget.closest(".card").querySelector(".chart");
    download(`${name}.svg`, new Blob([standalone(holder)], { type: "image/svg+xml" }));
  };
  return html("button.quiet", { onclick, title: "Save this chart, for a slide or a paper" }, "Save SVG");
}
