// Shows Markdown, which comes as a tree of [tag, ...children] and strings.
import { html } from "./dom.js";

const TAGS = /^(p|h[1-6]|[uo]l|li|blockquote|pre|code|em|strong|s|hr|br|table|thead|tbody|t[rhd])$/;

function element(node) {
  if (typeof node === "string") return node;
  const [tag, ...children] = node;
  const start =
    tag === "ol" && children[0][0].startsWith("start:") && children.shift()[0].slice("start:".length);
  return html(TAGS.test(tag) ? tag : "span", { start }, children.map(element));
}

export function prose(tree) {
  // A block is known by its text, so the one being read stays when an agent writes another above it.
  const block = (node) => Object.assign(element(node), { key: JSON.stringify(node) });
  return html("div.prose", tree.map(block));
}
