// An attempt's whole files and its artifacts, one at a time.
import { commandLine, picker } from "../controls.js";
import { html } from "../dom.js";
import { plural } from "../format.js";
import { option } from "../route.js";
import { load } from "../source.js";
import { card, sentence } from "../widgets.js";
import { fileBody, fileSize, fileTools } from "./file.js";

// A part that shows one of the attempt's `files` or `artifacts`. `kind` names both its document and its option.
function chooserPart(screen, seq, list, kind, draw) {
  const chosenIn = (listing) =>
    listing[list]?.find(({ name }) => name === option(kind)) ?? listing[list]?.[0];
  const needs = async () => {
    const entry = chosenIn(await load("files", screen.run, await seq()));
    return [["files", await seq()], "location", ...(entry ? [[kind, entry.item]] : [])];
  };
  const choose = (listing, location, file) => {
    const entry = chosenIn(listing);
    if (!entry)
      return (
        listing.problem?.startsWith("This report") &&
        kind === "file" &&
        draw({ ...absent(listing), location })
      );
    const names = listing[list].map(({ name }) => [name, name]);
    const menu =
      names.length > 1
        ? picker(kind, `Which ${kind}`, names, part.reload, entry.name)
        : html("code", entry.name);
    const shown = file.problem ? absent(file) : present(entry.name, file);
    return draw({ ...shown, tools: [menu, shown.tools], listing, location });
  };
  const part = screen.part(needs, choose, { takesProblems: true });
  return part;
}

function present(name, file) {
  return { tools: fileTools(name, file), size: fileSize(file), body: fileBody(name, file) };
}

function absent({ problem }) {
  return { body: html("p.note", sentence(problem)) };
}

function caveats({ left_out: leftOut = 0, not_graded: notGraded = [] }) {
  const words = [
    notGraded.length > 0 &&
      `Only editable files are graded, so its changes to these did not count: ${notGraded.join(", ")}.`,
    leftOut > 0 && `The list leaves out ${plural(leftOut, "file")}.`,
  ];
  return words.map((text) => text && html("p.note.footnote", text));
}

export function programPart(screen, seq) {
  return chooserPart(screen, seq, "files", "file", ({ tools, size, body, listing = {}, location }) => {
    // The seed has no changes to show in its place.
    const open = seq.known === 0 || option("file") !== "";
    const whole = size
      ? html("details", { key: option("file"), open }, html("summary", `The whole file: ${size}`), body)
      : body;
    const exporting = seq.known > 0 &&
      !listing.is_rejected && [
        html("p.note.footnote", "To put it on a new branch of your own repository:"),
        commandLine(`coral export ${listing.id ?? `'#${seq.known}'`}`, location),
      ];
    return card("Program", { tools }, whole, caveats(listing), exporting);
  });
}

export function artifactsPart(screen, seq) {
  return chooserPart(screen, seq, "artifacts", "artifact", ({ tools, size, body, listing, location }) =>
    card(
      "Artifacts",
      {
        note: [
          "What its grading printed and kept, and its author's tools.",
          size && ` This one has ${size}.`,
        ],
        tools,
      },
      body,
      commandLine(`coral show ${listing.id} --artifacts`, location),
    ),
  );
}
