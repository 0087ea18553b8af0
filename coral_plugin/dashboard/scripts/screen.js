// A view is made of parts. Each is drawn again only when what it shows changes, and is then updated in place.
import { html } from "./dom.js";
import { holdingStill, pointerReleased } from "./place.js";
import { load } from "./source.js";
import { update } from "./update.js";
import { empty } from "./widgets.js";

export class Screen {
  #parts = [];

  // Parts read their switches from the address, so none is painted unless `isCurrent` says that it is still theirs.
  constructor(route, isCurrent = () => true) {
    this.isCurrent = isCurrent;
    this.run = route.run;
    this.item = route.item;
  }

  // `needs` lists documents, as a kind or [kind, item], or is a function that does. `draw` gets them.
  // `pick` narrows them first, for a part that should ignore the rest: it gives whole documents, or plain, small data.
  // Where a document is missing, `whenMissing` draws instead, unless `draw` itself `takesProblems`.
  part(needs, draw, { pick = (...documents) => documents, whenMissing = nothingToShow, takesProblems } = {}) {
    const node = html("div.part");
    let shown = null;
    let turn = 0;
    const paint = (documents) => {
      const problem = !takesProblems && documents.find((each) => each.problem)?.problem;
      const inputs = problem ? [problem] : pick(...documents);
      const marks = inputs.map((input) => (documents.includes(input) ? input : JSON.stringify(input)));
      if (shown?.marks?.length === marks.length && marks.every((mark, at) => mark === shown.marks[at]))
        return;
      shown = { marks, draw: () => (problem ? whenMissing(problem) : draw(...inputs)) };
      node.redraw();
    };
    // Gives a function that paints what it has loaded, unless something newer has been asked for by then.
    const prepare = async () => {
      const mine = ++turn;
      const wanted = (typeof needs === "function" ? await needs() : needs).map((need) => [need].flat());
      const documents = await Promise.all(wanted.map(([kind, item]) => load(kind, this.run, item)));
      return () => mine === turn && this.isCurrent() && paint(documents);
    };
    node.redraw = () => shown && update(node, shown.draw());
    // For a switch that may need other documents.
    node.reload = async () => {
      const paintLoaded = await prepare();
      shown = shown && { ...shown, marks: null };
      paintLoaded();
    };
    this.#parts.push({ prepare, redraw: node.redraw });
    return node;
  }

  redraw = () => this.#parts.forEach((part) => part.redraw());

  async refresh() {
    const paints = await Promise.all(this.#parts.map((part) => part.prepare()));
    await pointerReleased();
    holdingStill(() => paints.forEach((paint) => paint()));
  }
}

function nothingToShow(problem) {
  return empty("Nothing to show", problem);
}

export const SILENT = { whenMissing: () => null };
