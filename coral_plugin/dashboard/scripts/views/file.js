// One whole file, with the means to take it away.
import { copyButton } from "../controls.js";
import { download, html } from "../dom.js";
import { bytes, plural } from "../format.js";

const IMAGE = /\.(png|jpe?g|gif|webp)$/i;

export function fileTools(name, file) {
  const content = () => file.text ?? Uint8Array.from(atob(file.base64), (byte) => byte.charCodeAt(0));
  // As plain bytes, or a browser would add an ending of its own to the name.
  const onclick = () =>
    download(name.split("/").at(-1), new Blob([content()], { type: "application/octet-stream" }));
  return [
    "text" in file && copyButton(file.text),
    ("text" in file || "base64" in file) && html("button", { onclick }, "Download"),
  ];
}

export function fileSize(file) {
  return file.lines.length ? `${plural(file.lines.length, "line")}, ${bytes(file.bytes)}` : bytes(file.bytes);
}

export function fileBody(name, file) {
  const ending = IMAGE.exec(name)?.[1];
  if (ending && file.base64)
    return html("img.picture", { src: `data:image/${ending};base64,${file.base64}`, alt: name });
  const piece = ([colour, text]) => (colour ? html("span", { class: colour }, text) : text);
  const row = (pieces, index) => html("tr", html("td.line", index + 1), html("td", pieces.map(piece)));
  return [
    file.lines.length > 0 &&
      html("div.listing", { key: name }, html("table.diff", html("tbody", file.lines.map(row)))),
    file.note && html("p.note.footnote", file.note),
  ];
}
