// What fresh gradings, apart from the search, made of an attempt.
import { html } from "../dom.js";
import { withError } from "../format.js";

function words({ score, error, held_out: heldOut, holds }) {
  const found = score === null ? "no score" : withError(score, error);
  const verdict = holds === null ? "" : holds ? " The score holds." : " The score does not hold.";
  return [html("strong", heldOut ? "On held-out data: " : "Graded again: "), `${found}.${verdict}`];
}

export function audits(results) {
  const stateOf = ({ holds }) => (holds === null ? null : holds ? "holds" : "failed");
  return results.map((result) => html("p.notice", { "data-state": stateOf(result) }, words(result)));
}
