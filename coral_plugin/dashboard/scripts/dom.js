// Builds elements. A string always becomes a text node, which is why an agent's words cannot become markup.
//
// Two attributes are ours, for update.js. `key` says which element is which when a list changes. `contents` is a
// function that gives an element's children again, for one that is filled by its size or by the replay's moment.

function dispatch(event) {
  event.currentTarget.handlers?.[event.type]?.(event);
}

// An update hands an element a newer one's handlers, so they must reach it as `event.currentTarget`.
export function listen(node, handlers) {
  node.handlers = { ...node.handlers, ...handlers };
  for (const type of Object.keys(handlers)) node.addEventListener(type, dispatch);
}

export function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}

export function nodesOf(children) {
  return children
    .flat(Infinity)
    .filter(isPresent)
    .map((child) => (child instanceof Node ? child : new Text(child)));
}

// `spec` is a tag, then any classes after dots.
function build(create, spec, rest) {
  const [tag, ...classes] = spec.split(".");
  const node = create(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (!isPresent(value)) continue;
    if (name.startsWith("on")) listen(node, { [name.slice(2)]: value });
    else if (name === "style") Object.assign(node.style, value);
    else if (name === "key" || name === "contents") node[name] = value;
    else node.setAttribute(name, value === true ? "" : value);
  }
  for (const child of nodesOf(rest)) node.append(child);
  if (classes.length) node.classList.add(...classes);
  return node;
}

export function html(spec, ...rest) {
  return build((tag) => document.createElement(tag), spec, rest);
}

export function svg(spec, ...rest) {
  return build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), spec, rest);
}

export function download(name, blob) {
  const href = URL.createObjectURL(blob);
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
