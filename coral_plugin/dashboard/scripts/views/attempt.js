// One attempt: what the grader said, the task's picture of it, its files and what it changed.
import { switcher } from "../controls.js";
import { html } from "../dom.js";
import { count, score, signed } from "../format.js";
import { gainOf, historyOf } from "../history.js";
import { link, option } from "../route.js";
import { SILENT } from "../screen.js";
import { load } from "../source.js";
import { attemptLink, badge, card, empty, facts, notice, scoreOf } from "../widgets.js";
import { figures, qualifications, words } from "./attempt_record.js";
import { origins } from "./attempt_table.js";
import { diff } from "./diff.js";
import { explanation } from "./explanation.js";
import { artifactsPart, programPart } from "./program.js";

const MOST_CHILDREN = 12;
const BASES = { parent: "From its parent", seed: "From the seed" };

// The number of the attempt that a name stands for: a number, `seed`, `best`, or an id or its start. Else null.
async function numberOf(name, run) {
  const given = name.trim().toLowerCase().replace(/^#/, "");
  if (given === "seed") return 0;
  if (given === "best") return (await load("summary", run)).best?.seq ?? 0;
  const isNumber = /^(0|[1-9]\d{0,5})$/.test(given);
  if (isNumber && given.length < 4) return Number(given);
  const ids = Object.entries((await load("ids", run)).ids ?? {});
  if (isNumber && Number(given) < ids.length) return Number(given);
  const found = ids.filter(([id]) => given.length >= 4 && (id.startsWith(given) || given.startsWith(id)));
  return found.length === 1 ? found[0][1] : null;
}

function links(seqs) {
  const rest = seqs.length > MOST_CHILDREN && `and ${count(seqs.length - MOST_CHILDREN)} more`;
  return (
    seqs.length > 0 &&
    html(
      "span.links",
      seqs.slice(0, MOST_CHILDREN).map((seq) => attemptLink(seq)),
      rest,
    )
  );
}

function heading(history, own) {
  const [gain, { agent, direction }] = [gainOf(history, own), origins(history)];
  const step = (seq, text) =>
    history.bySeq.has(seq) && html("a.button", { href: link("attempt", seq) }, text);
  const children = history.attempts.filter((other) => other.parent === own.seq);
  const about = facts([
    ["Score", html("span.large", scoreOf(own, 10))],
    ["Status", [badge(own.status), own === history.best && badge("best")]],
    ["Agent", own.seq > 0 && [agent(own), own.role && ` ${own.role}`]],
    ["Direction", direction(own)],
    ["Parent", own.parent !== null && attemptLink(own.parent)],
    [
      "Gain",
      gain && [signed(gain.change), gain.over.seq !== own.parent && [" from ", attemptLink(gain.over.seq)]],
    ],
    ["Inspired by", links(own.sources)],
    ["Children", links(children.map((child) => child.seq))],
  ]);
  const title = [html("span.note", `#${own.seq} `), own.title];
  const tools = [step(own.seq - 1, "‹ Previous"), step(own.seq + 1, "Next ›")];
  return html("div.headline", card(title, { key: "headline", tools }, about));
}

function headingPart(screen, seq) {
  const needs = async () => {
    await seq();
    return ["attempts"];
  };
  return screen.part(needs, (rows) => {
    const history = historyOf(rows);
    const [own, { best }] = [history.bySeq.get(seq.known), history];
    if (!own) return empty("There is no such attempt", "The Attempts tab lists them all.");
    const isOvertaken = screen.item === "best" && best && best !== own;
    return [
      isOvertaken &&
        notice("best", "The best is now ", attemptLink(best.seq), `, with ${score(best.score)}.`),
      heading(history, own),
    ];
  });
}

function changesPart(screen, seq) {
  const isFromSeed = () => option("base") === "seed";
  const titled = (content) =>
    card("Changes", { tools: switcher("base", "Compare with", BASES, part.reload) }, content);
  const part = screen.part(
    async () => [[isFromSeed() ? "progress" : "attempt", await seq()], "location"],
    (found, location) => seq.known !== 0 && titled(diff(found, location)),
    {
      whenMissing: (problem) =>
        isFromSeed() &&
        problem.startsWith("This report") &&
        titled(html("p.none", "A report holds this only for the best attempt.")),
    },
  );
  return part;
}

export function attempt(screen) {
  // A name is looked up until it is found, and then stays with that attempt: a new best does not take the page.
  const seq = async () => (seq.known ??= await numberOf(screen.item, screen.run)) ?? "unknown";
  const of =
    (kind, ...more) =>
    async () => [[kind, await seq()], ...more];
  const withState = { pick: (detail, run) => [detail, run.state] };
  const whenMissing = (problem) => !problem.startsWith("There is no attempt") && empty("No details", problem);
  const left = [
    screen.part(of("attempt", "summary"), words, { ...withState, whenMissing }),
    programPart(screen, seq),
    screen.part(of("explanation", "location"), explanation, SILENT),
    changesPart(screen, seq),
    artifactsPart(screen, seq),
  ];
  return [
    headingPart(screen, seq),
    screen.part(of("attempt", "doubts"), qualifications, { takesProblems: true }),
    html(
      "div.beside",
      html("div.stack", left),
      html("div.stack", screen.part(of("attempt"), figures, SILENT)),
    ),
  ];
}
