// How far a score can be trusted: what fresh gradings made of it, and what is odd about the best.
import { html } from "../dom.js";
import { score, withError } from "../format.js";
import { notice, sentence } from "../widgets.js";

function verdict({ holds, reason, score: afresh, isolated }, isDoubted) {
  if (!holds) return ["failed", `The score does not hold up: ${reason}.`];
  if (afresh === null)
    return ["unsure", isolated === null ? "The score could not be checked." : "Only isolation was checked."];
  // A cheat repeats as well as an honest gain does.
  return isDoubted ? ["unsure", "The score repeats."] : ["holds", "The score holds up."];
}

function audit(finding, isDoubted) {
  const figures = [
    finding.score !== null && ` Graded afresh: ${withError(finding.score, finding.error)}.`,
    finding.held_out !== null && ` Held out: ${score(finding.held_out)}.`,
    finding.isolated !== null && ` In a process of its own: ${score(finding.isolated)}.`,
    finding.gain && ` Gain over the seed: ${finding.gain}.`,
    finding.remark && ` Note that ${finding.remark}.`,
  ];
  const [state, words] = verdict(finding, isDoubted);
  return notice(state, html("strong", words), figures);
}

// Of the attempt `seq`. The last argument is the run's document of doubts, which are about its best alone.
export function appraisal(seq, finding, { seq: doubted, doubts = [] }) {
  const isDoubted = seq === doubted && doubts.length > 0;
  const advice = sentence(`\`coral reject ${seq} --reason TEXT\` sets it aside.`);
  return [
    isDoubted &&
      notice("doubted", html("strong", "The best deserves a look: "), `${doubts.join("; ")}. `, advice),
    finding && audit(finding, isDoubted),
  ];
}
