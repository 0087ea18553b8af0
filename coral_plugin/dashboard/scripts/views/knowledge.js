// The hub's notes and skills: a list that can be searched, beside the one being read.
import { patternOf, searchBox, searchWords } from "../controls.js";
import { html } from "../dom.js";
import { moment, plural } from "../format.js";
import { prose } from "../prose.js";
import { link, option, setItem } from "../route.js";
import { SILENT } from "../screen.js";
import { load } from "../source.js";
import { badge, card, empty, sentence } from "../widgets.js";
import { fileBody, fileSize, fileTools } from "./file.js";

const MOST_LISTED = 300;
const SHELVES = ["note", "skill", "inherited note"];

function shelfOf(page) {
  return page.path.startsWith("skills/") ? "skill" : page.inherited ? "inherited note" : "note";
}

// The pages that hold every word in the search box, shelf by shelf.
function matching({ pages = [] }) {
  const patterns = searchWords().map(patternOf);
  const matches = ({ path, title, author, text }) =>
    patterns.every((pattern) => [path, title, author ?? "", text].some((each) => pattern.test(each)));
  const found = pages.filter(matches);
  return SHELVES.flatMap((noun) => found.filter((page) => shelfOf(page) === noun));
}

function excerpt({ text }) {
  const [word] = searchWords();
  const found = word && patternOf(word).exec(text);
  if (!found) return null;
  const [start, end] = [found.index, found.index + found[0].length];
  return html(
    "span.note",
    `…${text.slice(Math.max(0, start - 30), start)}`,
    html("mark", found[0]),
    `${text.slice(end, end + 50)}…`,
  );
}

function byline(page) {
  return [page.author, moment(page.time)].filter(Boolean).join(" · ");
}

function noneYet(noun, strategy) {
  if (noun !== "note" || strategy !== "board") return `Agents have written no ${noun} yet.`;
  const directions = html("a", { href: link("board") }, "directions");
  return ["On a board, agents write insights and findings instead. See its ", directions, "."];
}

function shelf(noun, pages, openPath, strategy) {
  if (noun === "inherited note" && !pages.length) return null;
  const entry = (page) => {
    const href = link("knowledge", page.path, { q: option("q") });
    const [title, note] =
      noun === "skill"
        ? [page.path.slice("skills/".length), page.title]
        : [page.title || page.path, byline(page)];
    const attributes = { key: page.path, href, "aria-current": page.path === openPath && "true" };
    return html("a", attributes, html("strong", title), excerpt(page) ?? html("span.note", note));
  };
  const rest = pages.length > MOST_LISTED && html("p.note", "Search to reach the older ones.");
  const none = !pages.length && !option("q") && html("p.note", noneYet(noun, strategy));
  return [html("h2", plural(pages.length, noun)), none, pages.slice(0, MOST_LISTED).map(entry), rest];
}

function shelves(hub, openPath, strategy) {
  const found = Object.groupBy(matching(hub), shelfOf);
  const missing = hub.left_out > 0 && html("p.note", `${plural(hub.left_out, "older page")} did not fit.`);
  return html(
    "div.card.shelf",
    SHELVES.map((noun) => shelf(noun, found[noun] ?? [], openPath, strategy)),
    missing,
  );
}

function article(page, body) {
  const isSkill = shelfOf(page) === "skill";
  const origin = page.inherited && badge("inherited", "inherited from an earlier run");
  const file = (name) =>
    html("a", { href: link("knowledge", page.path, { q: option("q"), file: name }), key: name }, name);
  return html(
    "article.card",
    { key: page.path },
    html("p.note.byline", html("span", html("code", page.path), origin), byline(page)),
    isSkill && html("p.description", page.title),
    page.files.length > 0 &&
      html("p.note.description", "Its files: ", html("span.links", page.files.map(file))),
    option("file") ? html("a", { href: link("knowledge", page.path) }, "‹ Its instructions") : prose(body),
  );
}

function skillFile(file) {
  const name = option("file");
  if (file.problem) return card(name, {}, html("p.note", sentence(file.problem)));
  return card(name, { note: fileSize(file), tools: fileTools(name, file) }, fileBody(name, file));
}

function nothingOpen(openPath, hasPages) {
  if (openPath) return empty("There is no such page", "An agent may have removed it.");
  if (hasPages) return empty("Nothing matches", "Try fewer words.");
  return empty("No notes or skills yet", "Agents write them as they learn, mostly when a heartbeat asks.");
}

export function knowledge(screen) {
  let openPath = screen.item;
  // The address names the page that is open, and only the reader opens another.
  const open = (page) => {
    if (page && screen.isCurrent()) setItem("knowledge", (openPath = page.path));
  };
  const hubWithOneOpen = async () => {
    const hub = await load("knowledge", screen.run);
    if (!openPath) open(matching(hub)[0]);
    return hub;
  };
  const openIn = (hub) => hub.pages?.find((page) => page.path === openPath) ?? null;
  const list = screen.part(
    () => hubWithOneOpen().then(() => ["knowledge", "summary"]),
    (hub, strategy) => shelves(hub, openPath, strategy),
    { ...SILENT, pick: (hub, run) => [hub, run.strategy] },
  );
  const reader = screen.part(
    async () => (openIn(await hubWithOneOpen()) ? ["knowledge", ["page", openPath]] : ["knowledge"]),
    (page, found, hasPages) => (page ? article(page, found.body) : nothingOpen(openPath, hasPages)),
    { pick: (hub, found) => [found ? openIn(hub) : null, found, hub.pages.length > 0] },
  );
  const file =
    option("file") !== "" &&
    screen.part([["skill-file", `${openPath}/${option("file")}`]], skillFile, { takesProblems: true });
  const search = searchBox("Search notes and skills", async () => {
    const found = matching(await load("knowledge", screen.run));
    if (!file && !found.some((page) => page.path === openPath)) open(found[0]);
    list.redraw();
    await reader.reload();
  });
  return html("div.library", html("div.stack", search, list), html("div.stack", reader, file));
}
