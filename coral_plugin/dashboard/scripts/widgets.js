// Small pieces that every view uses.
import { html, isPresent } from "./dom.js";
import { score } from "./format.js";
import { link } from "./route.js";

// Our own sentences mark commands with backticks.
export function sentence(text) {
  return text.split("`").map((piece, index) => (index % 2 ? html("code", piece) : piece));
}

export function empty(title, advice) {
  return html("div.empty", html("h2", title), html("p", sentence(advice)));
}

// A card is known by its title. One whose title changes needs a `key`.
export function card(title, { note, tools, key = String(title) } = {}, ...content) {
  const heading = html("div", html("h2", title), note && html("p.note", note));
  return html(
    "section.card",
    { key },
    html("div.card-head", heading, tools && html("div.tools", tools)),
    content,
  );
}

export function notice(state, ...content) {
  return html("p.notice", { key: state, "data-state": state }, content);
}

export function tile(label, value, detail, share) {
  const width = `${100 * Math.min(1, share)}%`;
  const meter = share !== undefined && html("div.meter", html("div", { style: { width } }));
  return html("div.tile", html("h2", label), html("p.value", value), meter, html("p.note", detail));
}

export function badge(state, words = state) {
  return html("span.badge", { "data-state": state }, words);
}

export function stateOf(run) {
  return run.state === "running" && run.waiting_until ? "waiting for a limit" : run.state;
}

// Stands beside a score that is wholly or partly a model's.
export function judgeMark(model) {
  const title = `A model, ${model}, gave all or part of this score`;
  return model && html("span.badge", { "data-state": "judged", title }, "model's");
}

export function scoreOf(attempt, digits) {
  return [score(attempt.score, digits), attempt.score !== null && judgeMark(attempt.judge)];
}

// With no colour, it is the name alone.
export function named(name, colour) {
  return html("span.named", colour && html("span.swatch", { style: { background: colour } }), name);
}

export function attemptLink(seq, text = `#${seq}`) {
  return html("a", { href: link("attempt", seq) }, text);
}

export function agentLink(name, colour) {
  return name === "seed" ? named(name) : html("a", { href: link("agents", name) }, named(name, colour));
}

export function directionLink(name, colour) {
  return html("a", { href: link("direction", name) }, named(name, colour));
}

export function facts(pairs) {
  const fact = ([name, value]) => html("div", { key: name }, html("dt", name), html("dd", value));
  return html("dl", pairs.filter(([, value]) => isPresent(value)).map(fact));
}
