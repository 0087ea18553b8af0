// Legends, and labels at the ends of lines. They are inside the drawing, so a saved chart has them.
import { svg } from "../dom.js";
import { dots, line } from "./marks.js";

export const NARROW = 520;
const ROW = 20;
const PITCH = 32;
const MOST_ROWS = 3;
const ruler = document.createElement("canvas").getContext("2d");

export function widthOf(text) {
  ruler.font = `13px ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(text).width;
}

export function shortened(text, width) {
  let kept = [...text];
  if (widthOf(text) <= width) return text;
  while (kept.length > 1 && widthOf(`${kept.join("")}…`) > width)
    kept = kept.slice(0, Math.min(120, kept.length - 1));
  return `${kept.join("")}…`;
}

// An entry has a name, and either `stroke`, the class of a line, or what a dot has.
// On the page a long legend is cut short. In a file it is whole, and tells `root` how much room that takes.
export function legend(root, entries, left, right) {
  const node = svg("g.legend");
  let [x, row] = [left, 0];
  for (const [index, entry] of entries.entries()) {
    const name = root.isForFile ? entry.name : shortened(entry.name, Math.min(240, right - left - 120));
    const lead = entry.stroke ? 26 : 15;
    const isLastRow = !root.isForFile && row === (right < NARROW ? 2 * MOST_ROWS : MOST_ROWS) - 1;
    if (x > left && x + lead + widthOf(name) > right - (isLastRow ? 80 : 0)) {
      if (isLastRow) {
        node.append(svg("text", { x, y: row * ROW + 14 }, `+${entries.length - index} more`));
        break;
      }
      [x, row] = [left, row + 1];
    }
    const y = row * ROW + 10;
    const mark = entry.stroke
      ? svg(`path.${entry.stroke}`, { d: `M${x},${y}h20`, stroke: entry.colour })
      : dots([{ ...entry, x: x + 5, y }], 4.5, "key");
    node.append(mark, svg("text", { x: x + lead, y: y + 4 }, name));
    x += lead + widthOf(name) + 18;
  }
  root.legendHeight = row * ROW;
  return { node, height: entries.length ? (row + 1) * ROW + 10 : 8 };
}

// Rows near to `wanted`, which is sorted, and a label's height apart. A crowd is centred on its mean.
function spread(wanted, top, bottom) {
  const crowds = [];
  const start = ({ sum, size }) =>
    Math.max(top, Math.min(bottom - (size - 1) * PITCH, sum / size - ((size - 1) * PITCH) / 2));
  for (const y of wanted) {
    let crowd = { sum: y, size: 1 };
    while (crowds.length && start(crowds.at(-1)) + crowds.at(-1).size * PITCH > start(crowd)) {
      const { sum, size } = crowds.pop();
      crowd = { sum: sum + crowd.sum, size: size + crowd.size };
    }
    crowds.push(crowd);
  }
  return crowds.flatMap((crowd) =>
    Array.from({ length: crowd.size }, (_, index) => start(crowd) + index * PITCH),
  );
}

// Each label has a score as its level, a name and value, and may be strong or have a colour. They are moved apart, and joined to their lines.
export function endLabels(labels, frame) {
  // On a narrow chart, the legend reaches over the labels' margin.
  const top = frame.width < NARROW ? frame.top + 6 : 14;
  const doAllFit = (labels.length - 1) * PITCH <= frame.bottom - top;
  const sorted = labels
    .filter((label) => doAllFit || label.strong)
    .map((label) => ({ ...label, y: frame.y(label.level) }))
    .sort((a, b) => a.y - b.y);
  const rows = spread(
    sorted.map((label) => label.y),
    top,
    frame.bottom,
  );
  const [edge, x] = [frame.right, frame.right + 22];
  return sorted.map(({ y, name, value, colour, strong }, index) => [
    svg("path.leader", {
      d: line([
        [edge + 3, y],
        [edge + 7, y],
        [x - 8, rows[index]],
        [x - 4, rows[index]],
      ]),
    }),
    svg(
      colour ? "text.own" : strong ? "text.strong" : "text",
      { x, y: rows[index] - 2, fill: colour },
      value,
    ),
    svg("text.small", { x, y: rows[index] + 12 }, shortened(name, (frame.width - x) * 1.08)),
  ]);
}

// The margin for end labels. A name may be shortened, but never a value.
export function roomFor(labels, width) {
  const widest = (field) => 26 + Math.max(0, ...labels.map((label) => widthOf(label[field])));
  return Math.max(widest("value") + 6, Math.min(width * 0.25, widest("name") * 0.95));
}
