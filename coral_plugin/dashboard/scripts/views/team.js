// The table of agents, with each one's state and spend.
import { html } from "../dom.js";
import { UNKNOWN, count, dollars, moment, plural, score } from "../format.js";
import { link } from "../route.js";
import { table } from "../table.js";
import { badge, named } from "../widgets.js";

function trouble({ error, waiting_until: reset }) {
  const words = reset ? `Waiting for a usage limit, until ${moment(reset)}` : error;
  return words && html("p.note", words);
}

// `colours` has each agent's, where a chart beside the table is coloured by agent.
export function team(agents, { selected, colours }) {
  if (!agents.length) return html("p.note", "No agent has joined this run.");
  const any = (test) => agents.some(test);
  const name = (agent) =>
    html(
      "a",
      { href: link("agents", agent.name), "aria-current": agent.name === selected && "true" },
      named(agent.name, colours?.get(agent.name)),
    );
  const listing = table(
    [
      [plural(agents.length, "agent"), name, "title"],
      any((agent) => agent.role !== "agent") && ["Role", (agent) => agent.role],
      ["Runtime", (agent) => [agent.runtime, agent.model].filter(Boolean).join(" · ")],
      ["State", (agent) => [badge(agent.state), trouble(agent)], "plain"],
      ["Evaluations", (agent) => count(agent.evaluations), "number"],
      ["Own best", (agent) => score(agent.best), "number"],
      any((agent) => agent.restarts) && ["Restarts", (agent) => count(agent.restarts), "number"],
      [
        "Tokens",
        (agent) => (agent.tokens || agent.cost_usd !== null ? count(agent.tokens) : UNKNOWN),
        "number",
      ],
      ["Spend", (agent) => dollars(agent.cost_usd), "number"],
    ],
    agents,
    (agent) => agent.name,
  );
  return html("div.team", listing);
}
