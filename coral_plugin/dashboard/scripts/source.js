// Where documents come from: the report's own file, or the server.

const embedded = new Map();
for (const node of document.querySelectorAll("script[data-address]")) {
  embedded.set(JSON.stringify(JSON.parse(node.dataset.address)), node);
}

export const isReport = embedded.size > 0;
export class Unreachable extends Error {}

const LEFT_OUT = JSON.stringify({ problem: "This report leaves it out. `coral ui` shows everything." });
const MOST_KEPT = 40;
const parsed = new Map();
const underWay = new Map();

async function download([kind, run, item]) {
  try {
    const response = await fetch(`data/${kind}?${new URLSearchParams({ run, item })}`);
    const failure = { problem: `The server answered ${response.status}. Its terminal says why.` };
    return response.ok ? await response.text() : JSON.stringify(failure);
  } catch (error) {
    throw new Unreachable(error.message);
  }
}

async function read(key, address) {
  const text = isReport ? (embedded.get(key)?.textContent ?? LEFT_OUT) : await download(address);
  const known = parsed.get(key);
  const entry = known?.text === text ? known : { text, value: JSON.parse(text) };
  parsed.delete(key);
  parsed.set(key, entry);
  if (parsed.size > MOST_KEPT) parsed.delete(parsed.keys().next().value);
  return entry.value;
}

// Every document of one kind that a report holds of a run.
export function embeddedOf(kind, run) {
  const start = JSON.stringify([kind, run]).slice(0, -1);
  return [...embedded]
    .filter(([key]) => key.startsWith(start))
    .map(([, node]) => JSON.parse(node.textContent));
}

// Gives the very same object for as long as a document has not changed.
export function load(kind, run = "", item = "") {
  const address = [kind, run, String(item)];
  const key = JSON.stringify(address);
  if (!underWay.has(key))
    underWay.set(
      key,
      read(key, address).finally(() => underWay.delete(key)),
    );
  return underWay.get(key);
}
