// A coloured diff. Where a line was edited in place, the words that differ are marked.
import { commandLine } from "../controls.js";
import { html } from "../dom.js";
import { plural } from "../format.js";

const KINDS = { "+": "added", "-": "removed", " ": "kept" };

// For each removed line in a run that is followed by as many added ones, its counterpart, and the reverse.
function counterparts(lines) {
  const pairs = new Map();
  const signs = lines.map((line) => line?.[0] ?? " ").join("");
  for (const { index, 1: removed, 2: added } of signs.matchAll(/(-+)(\+*)/g)) {
    if (removed.length !== added.length) continue;
    for (let step = index; step < index + removed.length; step++) {
      pairs.set(lines[step], lines[step + added.length]).set(lines[step + added.length], lines[step]);
    }
  }
  return pairs;
}

function code(pieces, other) {
  const theirs = new Set(other?.map(([, text]) => text));
  const alike = pieces.some(([, text]) => text.trim() && theirs.has(text));
  return pieces.map(([colour, text]) =>
    html(alike && !theirs.has(text) ? "mark" : "span", { class: colour || null }, text),
  );
}

function file({ name, lines, note, added, removed }) {
  const pairs = counterparts(lines);
  const row = (line) => {
    if (!line) return html("tr.gap", html("td", { colspan: 4 }, "⋯"));
    const [sign, before, after, pieces] = line;
    return html(
      `tr.${KINDS[sign]}`,
      html("td.line", before),
      html("td.line", after),
      html("td.sign", sign),
      html("td", code(pieces, pairs.get(line)?.[3])),
    );
  };
  const heading = html("h3", name, html("span.plus", `+${added}`), html("span.minus", `−${removed}`));
  return html(
    "div.file",
    { key: name },
    heading,
    html("table.diff", html("tbody", lines.map(row))),
    note && html("p.note", note),
  );
}

export function diff({ files, files_left_out: leftOut, is_cut: isCut, command }, location) {
  if (!files.length) return html("p.none", "No file differs.");
  const more = leftOut > 0 && `${plural(leftOut, "more file")} changed. `;
  const whole = [
    html("p.note.footnote", more, "To print the same changes in a terminal:"),
    commandLine(command, location),
  ];
  return [files.map(file), isCut && whole];
}
