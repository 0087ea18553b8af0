// A table of attempts, as several views list them.
import { html } from "../dom.js";
import { colouredBy } from "../history.js";
import { table } from "../table.js";
import { agentLink, attemptLink, badge, directionLink, scoreOf } from "../widgets.js";

// Links to an attempt's agent and direction. Only the one that the view colours by has a swatch.
export function origins(history) {
  const by = colouredBy(history);
  const colour = (attempt, field) => field === by && history.colourOf(attempt, field);
  return {
    agent: (attempt) => agentLink(attempt.agent, colour(attempt, "agent")),
    direction: (attempt) =>
      attempt.direction && directionLink(attempt.direction, colour(attempt, "direction")),
  };
}

// `remarks` gives lines to stand under an attempt's title, and `more` are further columns.
export function attemptTable(
  history,
  attempts,
  { remarks = () => [], more = [], hasDirections = true } = {},
) {
  const { agent, direction } = origins(history);
  const title = (attempt) => [
    attemptLink(attempt.seq, attempt.title),
    remarks(attempt).map((remark) => remark && html("p.remark", remark)),
  ];
  const columns = [
    ["#", (attempt) => attemptLink(attempt.seq, attempt.seq), "number lead"],
    ["Title", title, "wide"],
    hasDirections && history.colours.direction.size > 0 && ["Direction", direction],
    ["Agent", agent],
    ["Status", (attempt) => badge(attempt.status), "plain"],
    ["Score", (attempt) => scoreOf(attempt, 10), "number"],
    ...more,
  ];
  return table(columns, attempts, (attempt) => attempt.seq);
}
