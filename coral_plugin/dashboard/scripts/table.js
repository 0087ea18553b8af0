// Tables. On a phone each row becomes a block whose cells carry their headings, so no column is off the screen.
import { setting } from "./controls.js";
import { html } from "./dom.js";
import { option } from "./route.js";

// A column is [heading, row => content, class]. A false one is left out. `keyOf` tells one row from another.
export function table(columns, rows, keyOf, sorting) {
  const used = columns.filter(Boolean);
  const heading = ([name, , kind]) =>
    html(
      "th",
      { key: name, class: kind, scope: "col", "aria-sort": sorting?.stateOf(name) },
      sorting?.button(name) ?? name,
    );
  const line = (row) =>
    html(
      "tr",
      { key: keyOf(row) },
      used.map(([name, cell, kind]) => html("td", { key: name, class: kind, "data-label": name }, cell(row))),
    );
  return html(
    "div.scroller",
    html("table", html("thead", html("tr", used.map(heading))), html("tbody", rows.map(line))),
  );
}

const ALPHABET = new Intl.Collator("en", { numeric: true });

// An order that the reader chooses by a column's heading, kept in the address as `sort=NAME` or `sort=-NAME`.
export class Sorting {
  // Each of `orders`, under its name, has the `heading`, a `value` for a row, whether it `rises` at first, and the
  // `words` for what comes first then and when reversed. A `noun` may replace the heading in a sentence.
  // The first order is the default.
  constructor(orders, changed) {
    const wanted = option("sort").replace(/^-/, "");
    this.orders = orders;
    this.changed = changed;
    this.name = Object.hasOwn(orders, wanted) ? wanted : Object.keys(orders)[0];
    this.isReversed = option("sort") === `-${this.name}`;
    this.order = orders[this.name];
    this.rises = Boolean(this.order.rises) !== this.isReversed;
  }

  // Rows with no value come last either way.
  sorted(rows) {
    const compare = (a, b) => (typeof a === "string" ? ALPHABET.compare(a, b) : a - b);
    return rows.toSorted((one, other) => {
      const [a, b] = [this.order.value(one), this.order.value(other)];
      return (a === null) - (b === null) || (a === null ? 0 : this.rises ? compare(a, b) : compare(b, a));
    });
  }

  inWords() {
    const { heading, noun = heading.toLowerCase(), words = ["highest", "lowest"] } = this.order;
    return `Sorted by ${noun}, ${words[Number(this.isReversed)]} first.`;
  }

  stateOf(heading) {
    return heading === this.order.heading && (this.rises ? "ascending" : "descending");
  }

  button(heading) {
    const name = Object.keys(this.orders).find((each) => this.orders[each].heading === heading);
    const sort = name === this.name && !this.isReversed ? `-${name}` : name;
    return name && html("button.sort", { onclick: setting({ sort }, this.changed) }, heading);
  }
}
