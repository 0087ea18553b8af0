// Every attempt, in a table that can be filtered and searched.
import { chosen, paged, patternOf, picker, searchBox, searchWords, setting, switcher } from "../controls.js";
import { html } from "../dom.js";
import { count, plural } from "../format.js";
import { historyOf } from "../history.js";
import { option } from "../route.js";
import { embeddedOf, isReport } from "../source.js";
import { card } from "../widgets.js";
import { attemptTable } from "./attempt_table.js";

const ORDERS = { best: "Best first", newest: "Newest first", failed: "Failed" };
const FILTERS = { direction: "Direction", agent: "Agent", status: "Status" };

function filters(history, changed) {
  const inOrder = new Intl.Collator("en", { numeric: true }).compare;
  return Object.entries(FILTERS).map(([field, label]) => {
    // A link may ask for one that no attempt has.
    const values = new Set(
      [option(field), ...history.attempts.map((attempt) => attempt[field])].filter(Boolean),
    );
    const choices = [...values].sort(inOrder).map((value) => [value, value]);
    return choices.length > 0 && picker(field, label, [["", `Any ${field}`], ...choices], changed);
  });
}

// What the server's `mentions` gives, from the attempts whose details a report holds.
function mentionsIn(details) {
  const having = (word) => details.filter(({ feedback }) => feedback.toLowerCase().includes(word));
  return { words: searchWords().map((word) => [word, having(word).map(({ seq }) => seq)]) };
}

function mentioning(attempts, causes, mentions) {
  const inFeedback = new Map(mentions.words.map(([word, seqs]) => [word, new Set(seqs)]));
  const tests = searchWords().map((word) => [patternOf(word), inFeedback.get(word)]);
  if (!tests.length) return attempts;
  return attempts.filter(({ seq, title, agent, status, direction, role }) => {
    const text = [`#${seq}`, title, agent, status, direction, role, causes[seq]].join("\n");
    return tests.every(([pattern, seqs]) => seqs?.has(seq) || pattern.test(text));
  });
}

// A search for the whole name of a direction or an agent means that one. Gives its attempts, or null.
function ownersOf(attempts) {
  const query = searchWords().join(" ");
  if (!query || option("loosely") === query) return null;
  const own = attempts.filter(({ direction, agent }) => [direction?.toLowerCase(), agent].includes(query));
  return own.length ? own : null;
}

function ordered(attempts, history) {
  const order = chosen("order", ORDERS);
  if (order === "newest") return attempts.toReversed();
  if (order === "failed")
    return attempts.filter((each) => each.score === null && each.status !== "pending").reverse();
  return attempts.toSorted(
    (a, b) => (a.score === null) - (b.score === null) || history.sign * (b.score - a.score),
  );
}

function listing(history, causes, mentions, redraw) {
  const asked = Object.keys(FILTERS)
    .map((field) => [field, option(field)])
    .filter(([, value]) => value);
  const admitted = history.attempts.filter((attempt) =>
    asked.every(([field, value]) => attempt[field] === value),
  );
  const loose = ordered(mentioning(admitted, causes, mentions), history);
  const found = ownersOf(loose) ?? loose;
  const [shown, more] = paged(found, redraw);
  const widen = setting({ loosely: searchWords().join(" ") }, redraw);
  const others = loose.length - found.length;
  const none = option("q") || asked.length ? "No attempt matches." : "No attempt has failed.";
  return card(
    plural(found.length, "attempt"),
    { key: "attempts", tools: [filters(history, redraw), switcher("order", "Order", ORDERS, redraw)] },
    found.length
      ? attemptTable(history, shown, { remarks: ({ seq }) => [causes[seq]] })
      : html("p.none", none),
    more,
    others > 0 &&
      html("button.more", { onclick: widen }, `Add the other ${count(others)} that mention these words`),
  );
}

export function attempts(screen) {
  let details = null;
  const needs = () => [
    "attempts",
    "causes",
    ...(option("q") && !isReport ? [["mentions", option("q")]] : []),
  ];
  const list = screen.part(needs, (rows, { causes }, served = { words: [] }) => {
    const history = historyOf(rows);
    if (!isReport || !option("q")) return listing(history, causes, served, list.redraw);
    details ??= embeddedOf("attempt", screen.run);
    const limit = `This report holds the feedback of ${plural(details.length, "attempt")}, so only theirs is searched.`;
    return [
      listing(history, causes, mentionsIn(details), list.redraw),
      details.length < history.attempts.length && html("p.note", limit),
    ];
  });
  return [searchBox("Search titles, feedback, agents and directions", list.reload), list];
}
