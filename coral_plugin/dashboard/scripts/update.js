// Makes part of the page match a fresh drawing of it by changing only what differs. An element that stays keeps
// what the browser holds for it: selected text, focus, scrolling, unfolding, and a click that has begun.
import { listen, nodesOf } from "./dom.js";

export function update(node, ...children) {
  const [toRefill, focused] = [[], document.activeElement];
  matchChildren(node, nodesOf(children), toRefill);
  if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
  // Only now, since a chart asks for its width.
  toRefill.forEach(refill);
  return node;
}

export function refill(node) {
  update(node, node.contents(node));
}

function identity(node) {
  return `${node.nodeName} ${node.getAttribute?.("class") ?? ""} ${node.key ?? ""}`;
}

// Children of one identity are paired in order.
function matchChildren(parent, fresh, toRefill) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), identity);
  const wanted = fresh.map((node) => {
    const old = spare.get(identity(node))?.pop();
    if (old) match(old, node, toRefill);
    return old ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  arrange(parent, wanted);
}

function match(old, fresh, toRefill) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  matchAttributes(old, fresh);
  old.handlers = null;
  if (fresh.handlers) listen(old, fresh.handlers);
  if (fresh.contents) {
    old.contents = fresh.contents;
    toRefill.push(old);
  } else matchChildren(old, [...fresh.childNodes], toRefill);
}

function matchAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // Whether something is unfolded is for the reader to say.
    if (name === "open" || old.getAttribute(name) === value) continue;
    if (value === null) old.removeAttribute(name);
    // The page's policy refuses a style that is given as an attribute.
    else if (name === "style") old.style.cssText = fresh.style.cssText;
    else old.setAttribute(name, value);
    // Once the reader has chosen from a list, its attributes no longer decide.
    if (name === "selected") old.selected = value !== null;
  }
}

function isSelected(node) {
  return node.isConnected && !getSelection().isCollapsed && getSelection().containsNode(node, true);
}

function comesBefore(one, other) {
  return Boolean(one?.compareDocumentPosition(other) & Node.DOCUMENT_POSITION_FOLLOWING);
}

// A node that is moved loses its selection, so where one has that, the others move around it.
function arrange(parent, wanted) {
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next || (isSelected(node) && comesBefore(next, node))) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}
