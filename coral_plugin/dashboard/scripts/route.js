// The address after "#" holds all of a view's state, so that any view can be linked to: #/VIEW/ITEM?run=KEY&...

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function current() {
  const [, view, item, query] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s);
  const options = new URLSearchParams(query);
  return { view, item: decoded(item), run: options.get("run") ?? "", options };
}

export function link(view, item = "", options = {}) {
  const all = Object.entries({ run: current().run, ...options }).filter(([, value]) => value !== "");
  const query = String(new URLSearchParams(all));
  const path = String(item).split("/").map(encodeURIComponent).join("/");
  return `#/${view}${path && `/${path}`}${query && `?${query}`}`;
}

export function option(name) {
  return current().options.get(name) ?? "";
}

// These two change the address without opening the view anew or adding to the history.
export function setOption(name, value) {
  const { view, item, options } = current();
  history.replaceState(
    history.state,
    "",
    link(view, item, { ...Object.fromEntries(options), [name]: value }),
  );
}

export function setItem(view, item) {
  history.replaceState(history.state, "", link(view, item, Object.fromEntries(current().options)));
}

// Names the present entry of the browser's history. Back and Forward come to the same name again.
export function entryName() {
  if (!history.state?.entry) history.replaceState({ entry: Math.random() }, "");
  return history.state.entry;
}
