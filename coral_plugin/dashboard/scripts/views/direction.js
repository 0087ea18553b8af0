// One direction of the board: its figures and how they came about, who worked on it, and what they learnt.
import { chosen, paged, switcher } from "../controls.js";
import { html } from "../dom.js";
import { UNKNOWN, count, plural, score, signed } from "../format.js";
import { historyOf, recordsIn } from "../history.js";
import { link } from "../route.js";
import { table } from "../table.js";
import { agentLink, attemptLink, card, empty, facts, named, scoreOf } from "../widgets.js";
import { attemptTable } from "./attempt_table.js";
import { NEW, UNTRIED, atWork, marksOf } from "./standings.js";

const ORDERS = { oldest: "Oldest first", newest: "Newest first", credit: "Most credit" };
const DOUBTS = { pending: "Its label is not yet verified.", unverified: "Its label could not be verified." };

function heading(history, found) {
  const { working } = found;
  const best = history.bySeq.get(found.best_seq);
  const agents = [...(found.claims ?? []), ...working];
  const about = facts([
    ["Best", best && html("span.large", attemptLink(best.seq, scoreOf(best)))],
    ["Evaluations", found.name !== NEW && count(found.evaluations)],
    ["Total credit", found.name !== NEW && score(found.credit, 4)],
    ["Yield", score(found.yield, 4)],
    ["Potential", signed(found.potential)],
    ["Wanted", found.wanted],
    [working.length ? "At work" : "Claimed by", agents.length > 0 && atWork(agents)],
    ["Merged into it", found.merged.length > 0 && found.merged.join(", ")],
  ]);
  const title = [named(found.name, history.colours.direction.get(found.name)), marksOf(found)];
  const tools = html("a.button", { href: link("board") }, "‹ The board");
  return html(
    "div.headline",
    card(title, { key: "headline", note: found.mechanism ?? UNTRIED, tools }, about),
  );
}

function attemptsCard(history, own, redraw) {
  const orders = {
    oldest: () => own,
    newest: () => own.toReversed(),
    credit: () => own.toSorted((a, b) => (b.credit ?? 0) - (a.credit ?? 0)),
  };
  const [shown, more] = paged(orders[chosen("order", ORDERS)](), redraw);
  const remarks = ({ title, method, insight, claimed, direction, label }) => [
    method && method !== title && `Method: ${method}`,
    insight && html("span.learnt", insight),
    claimed && claimed !== direction && `It was claimed as “${claimed}”.`,
    DOUBTS[label],
  ];
  const credit = ["Credit", (attempt) => score(attempt.credit, 4), "number"];
  return card(
    plural(own.length, "attempt"),
    { key: "attempts", tools: switcher("order", "Order", ORDERS, redraw) },
    attemptTable(history, shown, { remarks, more: [credit], hasDirections: false }),
    more,
  );
}

function workers(history, own) {
  const best = (attempts) => recordsIn(attempts, history.sign).at(-1);
  const credit = (attempts) => attempts.reduce((sum, attempt) => sum + (attempt.credit ?? 0), 0);
  const columns = [
    ["Agent", ([agent]) => agentLink(agent), "title"],
    ["Attempts", ([, attempts]) => count(attempts.length), "number"],
    ["Best", ([, attempts]) => (best(attempts) ? scoreOf(best(attempts)) : UNKNOWN), "number"],
    ["Credit", ([, attempts]) => score(credit(attempts), 4), "number"],
  ];
  const byAgent = [...Map.groupBy(own, (attempt) => attempt.agent)];
  return card(
    "Who worked on it",
    {},
    table(columns, byAgent, ([agent]) => agent),
  );
}

function findings({ found }) {
  const finding = ({ agent, text, after }) =>
    html(
      "li",
      { key: text },
      html("p.words", text),
      html("p.note", agentLink(agent), ` after ${plural(after, "evaluation")}`),
    );
  const note = "What agents learnt with no evaluation behind it.";
  return found.length > 0 && card("Findings", { note }, html("ul.findings", found.map(finding)));
}

function page(rows, found, redraw) {
  const history = historyOf(rows);
  const cards = new Map(found.attempts.map((each) => [each.seq, each]));
  const own = history.attempts
    .filter((attempt) => attempt.direction === found.name)
    .map((attempt) => ({ ...attempt, ...cards.get(attempt.seq) }));
  const leftOut = `This report leaves out ${count(found.left_out ?? 0)} of its findings and earlier attempts' credits and insights.`;
  return [
    heading(history, found),
    html(
      "div.beside",
      card("How its figures came about", {}, html("pre", found.workings)),
      own.length > 0 && workers(history, own),
    ),
    findings(found),
    own.length > 0 && attemptsCard(history, own, redraw),
    found.left_out > 0 && html("p.note", leftOut),
  ];
}

export function direction(screen) {
  const view = screen.part(
    ["attempts", ["direction", screen.item]],
    (rows, found) => page(rows, found, view.redraw),
    {
      whenMissing: (problem) => empty("There is no such direction", problem),
    },
  );
  return view;
}
