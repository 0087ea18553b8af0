// What fresh gradings, apart from the search, made of an attempt.
import { html } from "../dom.js";
import { score, withError } from "../format.js";
import { notice } from "../widgets.js";

export function audit(finding) {
  if (!finding) return null;
  const figures = [
    finding.score !== null && ` Graded afresh: ${withError(finding.score, finding.error)}.`,
    finding.held_out !== null && ` Held out: ${score(finding.held_out)}.`,
    finding.isolated !== null && ` In a process of its own: ${score(finding.isolated)}.`,
    finding.gain && ` Against the seed: ${finding.gain}.`,
    finding.remark && ` ${finding.remark}`,
  ];
  const verdict = finding.holds ? "The score holds up." : `The score does not hold up: ${finding.reason}.`;
  return notice(finding.holds ? "holds" : "failed", html("strong", verdict), figures);
}
