// The run at a glance: its best score, what is left of its budget, its progress and its agents.
import { progressChart } from "../charts/progress.js";
import { saveButton } from "../charts/save.js";
import { scoreAxis } from "../charts/score_axis.js";
import { chosen, switcher } from "../controls.js";
import { html } from "../dom.js";
import {
  count,
  dollars,
  duration,
  moment,
  percent,
  plural,
  range,
  score,
  signed,
  withError,
} from "../format.js";
import { colouredBy, colourings, historyOf } from "../history.js";
import { prose } from "../prose.js";
import { SILENT } from "../screen.js";
import { attemptLink, card, empty, judgeMark, notice, sentence, tile } from "../widgets.js";
import { appraisal } from "./audit.js";
import { team } from "./team.js";

function bestTile({ best, seed_score: seed }) {
  if (!best) return tile("Best score", "none yet", "No attempt has a score");
  const change = seed ? ` (${signed((100 * (best.score - seed)) / Math.abs(seed), 3)}%)` : "";
  const since = seed === null ? "the seed failed" : `seed ${score(seed, 6)}${change}`;
  const origin = best.seq
    ? [attemptLink(best.seq), ` by ${best.agent} · ${since}`]
    : ["Still the ", attemptLink(0, "seed")];
  const interval = best.score_interval && ` · between ${range(best.score_interval).replace(" to ", " and ")}`;
  const value = [withError(best.score, best.score_error), judgeMark(best.judged_by)];
  return tile("Best score", value, [origin, interval]);
}

function spendTile(run) {
  const { cost_usd: cost, known_cost_usd: known, estimated_cost_usd: estimated, tokens } = run;
  const cap = run.budget.max_cost;
  const value = cost === null && known ? `at least ${dollars(known)}` : dollars(cost);
  const counted = tokens ? plural(tokens, "token") : cost === null ? "Not reported" : "No tokens used";
  const used = estimated ? `${dollars(estimated)} estimated · ${counted}` : counted;
  if (cap === null) return tile("Spend", value, `${used} · no cap`);
  return tile(
    "Spend",
    value,
    `${dollars(Math.max(0, cap - known))} left of ${dollars(cap)} · ${used}`,
    cap ? known / cap : 1,
  );
}

function tiles(run) {
  const { iterations, max_time: limit } = run.budget;
  const left = `${count(Math.max(0, iterations - run.evaluations - run.pending))} left of ${count(iterations)}`;
  const pending = `${count(run.pending)} ${run.state === "running" ? "being graded" : "waiting for a resume"}`;
  const timeLeft =
    limit === null
      ? `Started ${moment(run.started)}`
      : `${duration(Math.max(0, limit - run.elapsed))} left of ${duration(limit)}`;
  return html(
    "div.tiles",
    bestTile(run),
    tile(
      "Evaluations",
      count(run.evaluations),
      run.pending ? `${left} · ${pending}` : left,
      iterations ? run.evaluations / iterations : 1,
    ),
    spendTile(run),
    tile("Working time", duration(run.elapsed), timeLeft, limit === null ? undefined : run.elapsed / limit),
  );
}

function trouble({ state, reason, waiting_until: reset }) {
  const words = {
    running: reset && [`Waiting for a usage limit to reset, until ${moment(reset)}.`],
    failed: [`The run failed: ${reason}`],
    stopped: sentence("The run was stopped. `coral resume` continues it."),
    interrupted: sentence("The run's process was ended. `coral resume` continues it, with nothing lost."),
  }[state];
  return words && notice(state, words);
}

function progress(run, table, redraw) {
  const history = historyOf(table);
  if (history.graded.length < 2) {
    return empty(
      "No evaluation yet",
      run.state === "running"
        ? "The agents are at work. Each attempt appears here once it is graded."
        : "This run graded only its seed.",
    );
  }
  const target = run.budget.target_score;
  const references = [...Object.entries(run.references), ...(target === null ? [] : [["Target", target]])];
  const values = history.graded.map((attempt) => attempt.score).filter((value) => value !== null);
  const scores = scoreAxis(
    values,
    references.map(([, value]) => value),
    history.sign,
    [history.records.map((attempt) => attempt.score)],
  );
  const axes = { evaluations: "Evaluations", time: "Time", ...(run.cost_usd && { dollars: "Dollars" }) };
  const tools = [
    switcher("x", "Against", axes, redraw),
    switcher("y", "Score axis", scores.choices, redraw, scores.kind),
    switcher("by", "Colour by", colourings(history), redraw),
    saveButton("progress"),
  ];
  const [all, records] = [history.graded.length - 1, history.records.filter((attempt) => attempt.seq).length];
  const note = `${count(records)} of ${plural(all, "evaluation")} set a new best (${percent(records / all)}). Click a point to open it.`;
  const options = { references, scores, against: chosen("x", axes), by: colouredBy(history) };
  return card("Progress", { note, tools }, progressChart(history, options));
}

// Someone who has joined is never confined, even in a run that counts as `confined`.
function unconfined({ confined, runtimes = {} }) {
  const names = Object.keys(runtimes).filter((name) => !runtimes[name]);
  if (confined === false && (!names.length || !Object.values(runtimes).some(Boolean)))
    return "Agents and candidates were not confined.";
  return names.length > 0 && `The agents of ${names.join(" and ")} were not confined.`;
}

function caveats({ state, reason, protection, offline, best }) {
  return [
    state === "finished" && reason && `It ended because ${reason}.`,
    offline,
    best?.judged_by && `Scores are wholly or partly the judgement of a model, ${best.judged_by}.`,
    protection?.grader === "shared-process" &&
      "The evaluator shared a process with each candidate, so a candidate could have tampered with its score.",
    protection && unconfined(protection),
  ]
    .filter(Boolean)
    .join(" ");
}

function agents(run, table) {
  const history = historyOf(table);
  const colours = colouredBy(history) === "agent" ? history.colours.agent : null;
  return card("Agents", { note: caveats(run) }, team(run.agents, { colours }));
}

export function overview(screen) {
  // The clock runs on in an idle run, and is no reason to draw ten thousand points again.
  const timeless = { ...SILENT, pick: (run, table) => [{ ...run, elapsed: null }, table] };
  const task = ({ description }) => description.length > 0 && card("The task", {}, prose(description));
  return [
    screen.part(["summary"], (run) => [trouble(run), tiles(run)]),
    screen.part(["summary", "doubts"], (run, doubts) => appraisal(run.best?.seq, run.audit, doubts), {
      takesProblems: true,
    }),
    screen.part(["summary", "attempts"], (run, table) => progress(run, table, screen.redraw), timeless),
    screen.part(["summary", "attempts"], agents, timeless),
    screen.part(["task"], task, SILENT),
  ];
}
