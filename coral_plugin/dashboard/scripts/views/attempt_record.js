// What the record says of one attempt: the words about it, its figures, and what qualifies its score.
import { html } from "../dom.js";
import { dollars, duration, plural, range, score, withError } from "../format.js";
import { attemptLink, badge, card, facts, notice, sentence } from "../widgets.js";
import { appraisal } from "./audit.js";

const LABELS = {
  claim: "The agent's own claim",
  model: "By a model",
  pending: "Not yet verified",
  unverified: "Could not be verified",
};

export function qualifications(detail, doubts) {
  const { rejected, outdated, built_on_rejected: source, judged_by: judge } = detail;
  const former = rejected && rejected.score !== null && ` It had scored ${score(rejected.score)}.`;
  return [
    rejected &&
      notice("rejected", html("strong", "Rejected: "), rejected.reason.replace(/(?<![.!?])$/, "."), former),
    source && !rejected && notice("rejected", "It builds on ", attemptLink(source), ", which was rejected."),
    outdated && notice("outdated", `An earlier grader gave it ${score(outdated.score)}.`),
    judge && detail.score !== null && notice("judged", `A model, ${judge}, gave all or part of this score.`),
    appraisal(detail.seq, detail.audit, doubts),
  ];
}

function silence(detail, state) {
  if (detail.status !== "pending") return "The grader said nothing more.";
  return state === "running" ? "It is being graded." : "It waits for a resume: `coral resume` grades it.";
}

export function words(detail, state) {
  const feedback = detail.feedback
    ? html("pre.feedback", detail.feedback)
    : html("p.note", sentence(silence(detail, state)));
  return [
    detail.insight && card("Insight", {}, html("p.insight", detail.insight)),
    card("Feedback", {}, feedback),
  ];
}

function picture(drawing) {
  const src = `data:image/svg+xml,${encodeURIComponent(drawing)}`;
  const tools = html("a.button.quiet", { href: src, download: "picture.svg" }, "Save SVG");
  return card("Picture", { tools }, html("img.picture", { src, alt: "The task's drawing of this attempt" }));
}

function checks({ gates = [], constraints = {} }) {
  const gate = ([command, outcome]) => html("li", html("code", command), badge(outcome));
  const bound = ([metric, bounds]) =>
    html("li", html("code", `${metric} ${bounds.join(" and ")}`), html("span.note", "required"));
  const rows = [...gates.map(gate), ...Object.entries(constraints).map(bound)];
  return rows.length > 0 && card("Gates and constraints", {}, html("ul.checks", rows));
}

function record(detail) {
  const { score_interval: interval, label } = detail;
  return facts([
    ["Outcome", detail.standing],
    [
      "Interval",
      interval && detail.score !== null && `${range(interval)}, from ${plural(detail.timings, "grading")}`,
    ],
    ["Over repeats", detail.score_error ? withError(detail.score, detail.score_error) : null],
    ["Method", detail.method],
    ["Credit", detail.credit === null ? null : score(detail.credit, 4)],
    ["Label", label && (Object.hasOwn(LABELS, label) ? LABELS[label] : `By ${label}`)],
    ["Claimed as", detail.claimed !== detail.direction && detail.claimed],
    ["Verifier", detail.verdict],
    [
      "Grading",
      detail.status !== "pending" &&
        (detail.cached ? "known from identical files" : duration(detail.seconds)),
    ],
    ["Spend", detail.tokens > 0 && `${dollars(detail.cost_usd)}, ${plural(detail.tokens, "token")}`],
    ["Commit", html("code", detail.id.slice(0, 12))],
  ]);
}

export function figures(detail) {
  return [
    detail.picture && picture(detail.picture),
    checks(detail),
    card("Record", {}, record(detail)),
    detail.metrics.length > 0 && card("Metrics", {}, facts(detail.metrics)),
  ];
}
