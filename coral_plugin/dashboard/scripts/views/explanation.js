// What `coral explain` found: which of an attempt's changes matter, and who brought each.
import { commandLine } from "../controls.js";
import { html } from "../dom.js";
import { prose } from "../prose.js";
import { table } from "../table.js";
import { agentLink, attemptLink, card, sentence } from "../widgets.js";

const MOST_CHANGES = 20;
const COLUMNS = [
  ["Change", (change) => change.number, "number lead"],
  [
    "Where",
    ({ where, seq, title, agent }) => [
      html("code", where),
      html("p.remark", attemptLink(seq, `#${seq} ${title}`), " by ", agentLink(agent)),
    ],
    "wide",
  ],
  ["Effect", (change) => change.effect],
  ["Needed", (change) => (change.needed ? "yes" : "no")],
];

function changesTable(changes) {
  const cut = changes.length > MOST_CHANGES && `These are the first ${MOST_CHANGES} of ${changes.length}. `;
  return [
    table(COLUMNS, changes.slice(0, MOST_CHANGES), (change) => change.number),
    html("p.note.footnote", cut, "An effect is the score with all changes, less the score without this one."),
  ];
}

export function explanation({ id, verdict, changes, body, is_exportable: isExportable }, location) {
  if (!body) return null;
  return card(
    "Explanation",
    { note: sentence("What `coral explain` found by grading it with each change from the seed taken out.") },
    html("p.description", sentence(verdict)),
    changes.length > 0 && changesTable(changes),
    html("details.footnote", html("summary", "The whole account, with diffs and the run's story"), prose(body)),
    isExportable && [
      html("p.note.footnote", "To put only the needed changes on a new branch:"),
      commandLine(`coral export ${id} --minimal`, location),
    ],
  );
}
