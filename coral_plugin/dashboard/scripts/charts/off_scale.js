// A strip at the worse end of a score axis, for what the axis leaves out: a line of words, and a row for marks.
import { svg } from "../dom.js";

const STRIP = 36;

// The room that `frameOf` must leave for it.
export function offScaleRoom({ sign }, isNeeded) {
  const room = isNeeded ? STRIP : 0;
  return sign < 0 ? { above: room, below: 0 } : { above: 0, below: room };
}

// Where the mark of a score goes: on the axis, or hollow in the strip.
export function placed(value, frame, { sign, holds }) {
  return holds(value)
    ? { y: frame.y(value) }
    : { y: sign < 0 ? frame.top - 9 : frame.bottom + 9, hollow: true };
}

export function offScale(frame, { sign }, words) {
  const [top, edge] = sign < 0 ? [frame.top - STRIP, frame.top] : [frame.bottom, frame.bottom];
  return svg(
    "g.off-scale",
    svg("rect", { x: frame.left, y: top, width: frame.right - frame.left + 6, height: STRIP }),
    svg("path.axis", { d: `M${frame.left},${edge}H${frame.right + 6}` }),
    svg("text.small", { x: frame.left + 4, y: top + (sign < 0 ? 14 : STRIP - 6) }, words),
  );
}
