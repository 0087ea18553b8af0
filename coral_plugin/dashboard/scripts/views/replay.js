// The slider that moves the board through a run. At its right end it follows a live run.
// Whatever has the class `replayed` is filled again when the moment changes.
import { html } from "../dom.js";
import { count } from "../format.js";
import { option, setOption } from "../route.js";
import { refill, update } from "../update.js";

const PLAY_MS = 12_000;
const TICK_MS = 80;
// Halves are common here, and `coral board` rounds them to even.
const HHI = new Intl.NumberFormat("en-US", {
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
  roundingMode: "halfEven",
});

export class Replay {
  #frames = [];
  #wanted = /^\d+$/.test(option("at")) ? Number(option("at")) : Infinity;
  #timer = null;
  #button = html("button.play", { onclick: () => (this.#timer ? this.#pause() : this.#play()) }, "Replay");
  #readout = html("output");
  #slider = html("input", {
    type: "range",
    min: 0,
    "aria-label": "Evaluation",
    oninput: () => this.#moveTo(this.#slider.valueAsNumber),
    // Browsers limit how often an address may change, so it waits for the drag to end.
    onchange: () => this.#pause(),
  });
  node = html("div.card.replay", { hidden: true }, this.#button, this.#slider, this.#readout);

  load(frames) {
    this.#frames = frames;
    this.node.hidden = !frames.length;
    this.#slider.max = frames.length - 1;
    if (frames.length) this.#show();
  }

  get end() {
    return this.#frames.at(-1).at;
  }

  at() {
    return this.frame().at;
  }

  frame() {
    return this.#frames[this.#index()];
  }

  #index() {
    return Math.max(
      0,
      this.#frames.findLastIndex((frame) => frame.at <= this.#wanted),
    );
  }

  #moveTo(index) {
    this.#wanted = index < this.#frames.length - 1 ? this.#frames[index].at : Infinity;
    this.#show();
    document.querySelectorAll(".replayed").forEach(refill);
  }

  #show() {
    const { at, hhi } = this.frame();
    this.#slider.value = this.#index();
    update(
      this.#readout,
      `Evaluation ${count(at)} of ${count(this.end)}`,
      hhi !== null && ` · HHI ${HHI.format(hhi)}`,
    );
  }

  #play() {
    let position = this.#wanted === Infinity ? 0 : this.#index();
    this.#button.textContent = "Pause";
    this.#timer = setInterval(() => {
      if (!this.node.isConnected) return this.#stop();
      this.#moveTo(Math.floor(position));
      position += Math.max(0.2, (this.#frames.length * TICK_MS) / PLAY_MS);
      if (this.#wanted === Infinity) this.#pause();
    }, TICK_MS);
  }

  #stop() {
    clearInterval(this.#timer);
    this.#timer = null;
    this.#button.textContent = "Replay";
  }

  #pause() {
    this.#stop();
    setOption("at", this.#wanted === Infinity ? "" : this.#wanted);
  }
}
