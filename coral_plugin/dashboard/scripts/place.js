// The reader's place: what must not move under them while a view changes, and how far things are scrolled.

const LONGEST_PRESS_MS = 2000;
const SCROLLERS = ".scroller, .panner, .shelf, .team, .listing, .prose, pre, dd";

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

export function holdingStill(change) {
  const anchor = beingRead();
  const before = anchor?.getBoundingClientRect().top;
  change();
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

// A view begins at its top. But a list to choose from stays where it was, if the view before had it too.
export function freshPlace(root) {
  const list = () => root.querySelector(".shelf, .team");
  const [kind, top] = [list()?.className, list()?.scrollTop];
  return () => {
    document.body.style.minHeight = "";
    scrollTo(0, 0);
    if (top && list()?.className === kind) list().scrollTop = top;
  };
}
