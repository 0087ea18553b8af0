// The reader's place: what must not move under them while a view changes, and how far things are scrolled.

const LONGEST_PRESS_MS = 2000;
const SCROLLERS = ".scroller, .panner, .shelf, .team, .listing, .prose, pre, dd";
const LASTING_LINKS = "nav a, .shelf a, .team a, a.button";

// A row that moved between the press and the release would give the click to its neighbour.
export async function pointerReleased() {
  const until = performance.now() + LONGEST_PRESS_MS;
  while (document.querySelector("main:active") && performance.now() < until)
    await new Promise((resume) => setTimeout(resume, 50));
}

function isInSight(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

// What they have selected, unfolded or focused. Failing those, the browser holds the top of the window.
function beingRead() {
  const selection = getSelection();
  const candidates = [
    !selection.isCollapsed && selection.anchorNode.parentElement,
    ...document.querySelectorAll(".transcript details[open]"),
    document.activeElement,
  ];
  const found = candidates.find((element) => element && element.closest("main") && isInSight(element));
  // What moves inside a box that scrolls by itself is no reason to scroll the page.
  return found?.closest(".shelf, .team") ?? found;
}

let heldRows = new Set();

// Whether a refresh is under way that began with the table row of this key in sight.
export function isHeld(key) {
  return heldRows.has(key);
}

export function holdingStill(change) {
  const anchor = beingRead();
  const before = anchor?.getBoundingClientRect().top;
  const rows = [...document.querySelectorAll("main[aria-busy=false] .scroller tbody tr")];
  heldRows = new Set(rows.filter(isInSight).map((row) => row.key));
  change();
  heldRows = new Set();
  const shift = anchor?.isConnected ? anchor.getBoundingClientRect().top - before : 0;
  if (Math.abs(shift) < 1) return;
  // A short page could not scroll that far.
  document.body.style.minHeight = `${scrollY + shift + innerHeight}px`;
  scrollBy(0, shift);
}

// Gives a function that puts the scrolling and the focus back, once these elements are on the page again.
export function savePlace(root) {
  const boxes = [...root.querySelectorAll(SCROLLERS)].map((box) => [box, box.scrollLeft, box.scrollTop]);
  const [top, focused, { minHeight }] = [scrollY, document.activeElement, document.body.style];
  return () => {
    for (const [box, x, y] of boxes) if (x || y) box.scrollTo(x, y);
    document.body.style.minHeight = minHeight;
    scrollTo(0, top);
    focused?.focus({ preventScroll: true });
  };
}

// A button, such as Next, is known by its words, since it leads elsewhere on each page.
function purposeOf(link) {
  return link.matches(".button") ? link.textContent : link.getAttribute("href");
}

// A view begins at its top. But a list to choose from stays where it was, and the link that was followed
// keeps the focus, if the view before had them too.
export function freshPlace(root) {
  const list = () => root.querySelector(".shelf, .team");
  const [kind, top] = [list()?.className, list()?.scrollTop];
  const followed = document.activeElement?.matches(LASTING_LINKS) && purposeOf(document.activeElement);
  return () => {
    const again = [...document.querySelectorAll(LASTING_LINKS)].find((link) => purposeOf(link) === followed);
    again?.focus({ preventScroll: true });
    document.body.style.minHeight = "";
    scrollTo(0, 0);
    if (top && list()?.className === kind) list().scrollTop = top;
  };
}
