// Switches, lists, boxes and buttons. What the reader sets with them is kept in the address.
import { html } from "./dom.js";
import { count } from "./format.js";
import { isHeld } from "./place.js";
import { option, setOption } from "./route.js";

const PAGE = 100;
const MOST_HELD = 1000;
const LONGEST_QUERY = 200;

// The option `name` of the address, if it is one of `choices`, or else the first of them.
export function chosen(name, choices) {
  return Object.hasOwn(choices, option(name)) ? option(name) : Object.keys(choices)[0];
}

// A handler that sets options, and then tells the view.
export function setting(options, changed) {
  return () => {
    for (const [name, value] of Object.entries(options)) setOption(name, value);
    changed();
  };
}

export function switcher(name, label, choices, changed, selected = chosen(name, choices)) {
  if (Object.keys(choices).length < 2) return null;
  const button = ([value, text]) => {
    const onclick = setting({ [name]: value }, changed);
    return html("button", { key: value, "aria-pressed": String(value === selected), onclick }, text);
  };
  return html(
    "div.switcher",
    { key: name, role: "group", "aria-label": label },
    Object.entries(choices).map(button),
  );
}

// `choices` is a list of [value, text].
export function picker(name, label, choices, changed, selected = option(name)) {
  const onchange = (event) => setting({ [name]: event.currentTarget.value }, changed)();
  const choice = ([value, text]) => html("option", { key: value, value, selected: value === selected }, text);
  return html("select", { key: name, "aria-label": label, onchange }, choices.map(choice));
}

export function searchBox(label, changed) {
  const oninput = (event) => setting({ q: event.currentTarget.value }, changed)();
  const wording = { placeholder: label, "aria-label": label };
  return html("input", { type: "search", ...wording, maxlength: LONGEST_QUERY, value: option("q"), oninput });
}

export function searchWords() {
  return option("q").toLowerCase().split(/\s+/).filter(Boolean);
}

// Matches a word anywhere. But a numbered name, such as agent-1 or #1, is not the start of a higher number's.
export function patternOf(word) {
  const literal = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(/(#|[a-z]-)\d+$/.test(word) ? `${literal}(?!\\d)` : literal, "i");
}

// The first attempts of a long list, and a button for more. New ones do not push out those being read.
export function paged(rows, changed) {
  const held = rows.slice(0, MOST_HELD).findLastIndex(({ seq }) => isHeld(seq)) + 1;
  const size = Math.max(PAGE, held, Number(option("rows")) || 0);
  const onclick = setting({ rows: size + 5 * PAGE }, changed);
  const words = `Show more of the other ${count(rows.length - size)}`;
  return [rows.slice(0, size), rows.length > size && html("button.more", { onclick }, words)];
}

export function copyButton(text, label = "Copy") {
  const onclick = async ({ currentTarget: button }) => {
    // A browser may refuse, and has no clipboard for a report that is served without TLS.
    const isCopied = await navigator.clipboard?.writeText(text).then(
      () => true,
      () => false,
    );
    button.textContent = isCopied ? "Copied" : "The browser refused";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  };
  return html("button", { onclick, "aria-label": label }, "Copy");
}

// A command for a terminal. `location` is the document that says where the run is.
export function commandLine(command, location) {
  const whole = `${command} --run ${location.argument}`;
  return html("div.command", { key: command }, html("code", whole), copyButton(whole, `Copy ${command}`));
}
