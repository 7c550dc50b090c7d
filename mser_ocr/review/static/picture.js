// The Picture tab: open an image, see its boxes and text, and click a character to locate it.

import { $, $$, messages, sendRequest } from "./page.js";

const [image, overlay] = [$("#opened img"), $("#opened svg")];
let page, latestFile;

const createElement = (tag, properties) => Object.assign(document.createElement(tag), properties);

function createShape(tag, attributes) {
  const element = document.createElementNS(overlay.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function drawFrame(frame) {
  image.src = `data:image/jpeg;base64,${page.frames[frame]}`;
  const isShown = (item) => item.frame === frame || item.later_frames?.includes(frame);
  const [lines, codes] = [page.lines.filter(isShown), page.codes.filter(isShown)];
  const outlines = [...lines, ...codes].map(({ quad }) => createShape("polygon", { points: quad }));
  overlay.replaceChildren(...outlines, ...lines.flatMap((line) => line.chars.map((c) => c.rect)));
}

function selectCharacter(char, frame) {
  for (const element of $$(".selected")) element.classList.remove("selected");
  if (!char.rect.isConnected) drawFrame(frame);
  for (const element of [char.rect, char.button]) {
    element.classList.add("selected");
    element.scrollIntoView({ block: "nearest" });
  }
  const readings = [char, ...char.alternatives].map((r) => `${r.text} ${r.confidence.toFixed(2)}`);
  $("#status").textContent = `${readings.join(" · ")}  [${char.box.join(", ")}]`;
}

function createLine(line) {
  for (const char of line.chars) {
    const [x, y, right, bottom] = char.box;
    char.rect = createShape("rect", { x, y, width: right - x, height: bottom - y });
    char.button = createElement("button", { textContent: char.text });
    char.button.classList.toggle("uncertain", char.alternatives.length > 0);
    char.rect.onclick = char.button.onclick = () => selectCharacter(char, line.frame);
  }
  const buttons = line.chars.map((char) => char.button);
  const element = createElement("p");
  element.append(...[...line.text].map((text) => (text === " " ? text : (buttons.shift() ?? ""))));
  if (line.frame) {
    const textContent = ` ${messages.frame_number.replace("{}", line.frame + 1)}`;
    element.append(createElement("small", { className: "muted", textContent }));
  }
  return element;
}

const createWarning = (textContent) => createElement("p", { className: "warning", textContent });

function showPage(fileName) {
  const skipped = page.skipped_frames && messages.skipped_frames.replace("{}", page.skipped_frames);
  $("#lines").replaceChildren(
    ...[page.warning, skipped].filter(Boolean).map(createWarning),
    ...page.lines.map(createLine),
    ...page.codes.map(({ text }) => createElement("p", { textContent: messages.qr_code + text })),
  );
  overlay.setAttribute("viewBox", `0 0 ${page.width} ${page.height}`);
  drawFrame(page.lines[0]?.frame ?? 0);
  [$("#help").hidden, $("#opened").hidden] = [true, false];
  $("#status").textContent = page.lines.length ? fileName : messages.no_text;
}

async function openFile(file) {
  if (!file) return;
  latestFile = file;
  [$("#help").hidden, $("#opened").hidden] = [false, true];
  $("#lines").replaceChildren();
  $("#status").textContent = messages.reading;
  const result = await sendRequest("/picture", { method: "POST", body: file })
    .then((response) => response.json())
    .catch((error) => error);
  if (file !== latestFile) return;
  if (result instanceof Error) {
    $("#status").textContent = file.name;
    $("#lines").replaceChildren(createWarning(result.message));
  } else {
    page = result;
    showPage(file.name);
  }
}

$("#file").addEventListener("change", ({ target }) => {
  openFile(target.files[0]);
  target.value = ""; // so that the same file can be opened again
});
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  openFile(event.dataTransfer.files[0]);
});
