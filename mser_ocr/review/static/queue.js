// The keyboard and the verdicts. All HTML comes from the server, already escaped.

import { showEvidence, stepOccurrence, zoomActions } from "./evidence.js";
import { $, messages, postAsReviewer, replaceLiveParts, requireReviewer } from "./page.js";
import { sendRequest, showDialog, showToast } from "./page.js";

// Nobody can read a hit in less time, so an earlier key was meant for the previous one.
const MIN_DISPLAY_MILLISECONDS = 350;
const MAX_UNDO_STEPS = 200;
const note = $("#note");
// A sequence means another step in another output, which this address may serve later.
const undoKey = `undo:${$("#undo").dataset.output}`;
let undoSteps = JSON.parse(sessionStorage[undoKey] ?? "[]");
let lastAction = Promise.resolve();
let pendingCount = 0;

const getHit = () => $("#hit")?.dataset;
const getDraft = (id) => sessionStorage[`note:${id}`] ?? "";

function setDraft(id, text) {
  if (text) sessionStorage[`note:${id}`] = text;
  else sessionStorage.removeItem(`note:${id}`);
}

function saveUndoSteps(steps) {
  undoSteps = steps.slice(-MAX_UNDO_STEPS);
  sessionStorage[undoKey] = JSON.stringify(undoSteps);
}

// Runs actions in order. The note field's text goes to the draft of the hit that the action starts
// on. Text typed during the last action belongs to the hit that it ends on.
function enqueueAction(action) {
  const typed = note.value;
  note.value = "";
  pendingCount += 1;
  document.body.ariaBusy = true;
  lastAction = lastAction
    .then(() => {
      setDraft(getHit()?.id, getDraft(getHit()?.id) + typed);
      return action();
    })
    .catch(async (error) => {
      showToast(error.message, true);
      if ([404, 409].includes(error.status)) await selectHit(getHit()?.id).catch(() => {});
    })
    .finally(() => {
      pendingCount -= 1;
      if (pendingCount) return;
      if (getDraft(getHit()?.id)) note.value = getDraft(getHit()?.id) + note.value;
      setDraft(getHit()?.id, "");
      $("#undo").disabled = !undoSteps.length;
      document.body.ariaBusy = false;
    });
}

// A verdict is never queued: it would apply to a hit that the reviewer has not seen.
function startVerdict(action) {
  if (pendingCount) showToast(messages.not_shown_yet, true);
  else if (getHit()) enqueueAction(action);
}

function buildUrl(id) {
  const url = new URL(location);
  for (const name of ["hit", "page", "language", "advance"]) url.searchParams.delete(name);
  if (id) url.searchParams.set("hit", id);
  return url;
}

function showSelection() {
  history.replaceState(null, "", buildUrl(getHit()?.id));
  $(".hit[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  showEvidence();
}

async function selectHit(id, advance = false) {
  const url = buildUrl(id);
  if (advance) url.searchParams.set("advance", "true");
  await replaceLiveParts(url);
  showSelection();
}

async function moveSelection(direction) {
  if (getHit()?.[direction]) await selectHit(getHit()[direction]);
}

async function storeVerdict(hits, verdict, seen, label) {
  const { id } = getHit();
  const text = getDraft(id);
  const response = await postAsReviewer("/verdicts", { hits, verdict, note: text, seen });
  saveUndoSteps([...undoSteps, { sequence: (await response.json()).sequence, id, text, label }]);
  setDraft(id, "");
  showToast(`${messages[verdict]} · ${label}`);
  await selectHit(id, verdict !== "reopened");
  await new Promise((resolve) => setTimeout(resolve, MIN_DISPLAY_MILLISECONDS));
}

async function decideHit(verdict) {
  const { id, reviewer, seen, text } = getHit();
  if (reviewer && reviewer !== requireReviewer()) {
    $("#overruled-verdict").replaceChildren(...$("#verdict").cloneNode(true).childNodes);
    if (!(await showDialog($("#overrule-dialog")))) return;
  }
  await storeVerdict([id], verdict, seen, text);
}

async function decideInBulk(scope) {
  if (!$(`[data-bulk=${scope}]`)) return;
  requireReviewer();
  const [{ id }, dialog] = [getHit(), $("#bulk-dialog")];
  dialog.innerHTML = await (await sendRequest(`/hits/${id}/bulk?scope=${scope}`)).text();
  const form = dialog.querySelector("form");
  form.note.value = getDraft(id);
  const verdict = await showDialog(dialog);
  setDraft(id, form.note.value);
  const hits = form.dataset.hits.split(" ");
  const label = `${form.querySelector("h1").textContent.trim()} (${hits.length})`;
  if (verdict) await storeVerdict(hits, verdict, form.dataset.seen, label);
}

async function undoStep() {
  const step = undoSteps.at(-1);
  if (!step) return;
  const discardStep = () => saveUndoSteps(undoSteps.slice(0, -1));
  const response = await postAsReviewer(`/verdicts/${step.sequence}/undo`).catch((error) => {
    if (error.status === 409) discardStep();
    throw error;
  });
  discardStep();
  setDraft(step.id, step.text + getDraft(step.id));
  const { skipped } = await response.json();
  showToast(`${skipped ? messages.undone_in_part : messages.undone} · ${step.label}`, skipped > 0);
  await selectHit(step.id);
}

const SHORTCUTS = {
  j: () => enqueueAction(() => moveSelection("next")),
  k: () => enqueueAction(() => moveSelection("previous")),
  c: () => startVerdict(() => decideHit("confirmed")),
  d: () => startVerdict(() => decideHit("dismissed")),
  l: () => startVerdict(() => decideInBulk("listing")),
  s: () => startVerdict(() => decideInBulk("seller_term")),
  u: () => enqueueAction(undoStep),
  // Immediate even while a request is pending, or the note's letters would act as shortcuts.
  n: () => note.focus(),
  r: (event) => stepOccurrence(event.shiftKey ? -1 : 1),
  b: zoomActions.toggle_boxes,
  "+": zoomActions.zoom_in,
  "=": zoomActions.zoom_in,
  "-": zoomActions.zoom_out,
  "/": () => $("[name=search]").focus(),
};

document.addEventListener("keydown", (event) => {
  // 229 marks a key that an input method handles, including those that start and end composition.
  const isInputMethod = event.isComposing || event.keyCode === 229 || event.key === "Process";
  if (isInputMethod || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key?.toLowerCase();
  if ($("dialog[open]")) {
    // Enter in the bulk dialog's note would press its first button.
    if (key === "enter" && event.target.name === "note") event.preventDefault();
  } else if (event.target.matches("input, select")) {
    if (key === "escape" || (key === "enter" && event.target === note)) event.target.blur();
  } else if (Object.hasOwn(SHORTCUTS, key)) {
    event.preventDefault();
    if (!event.repeat || ("jk+=-".includes(key) && !pendingCount)) SHORTCUTS[key](event);
  }
});

document.addEventListener("click", (event) => {
  const { hit, verdict, bulk, step, zoom } = event.target.closest("button")?.dataset ?? {};
  if (hit) enqueueAction(() => selectHit(hit));
  else if (verdict) startVerdict(() => decideHit(verdict));
  else if (bulk) startVerdict(() => decideInBulk(bulk));
  else if (step) stepOccurrence(Number(step));
  else if (zoom) zoomActions[zoom]();
});
$("#undo").addEventListener("click", () => {
  $("#undo").blur();
  enqueueAction(undoStep);
});
window.addEventListener("pagehide", () => {
  setDraft(getHit()?.id, getDraft(getHit()?.id) + note.value);
  note.value = "";
});
window.addEventListener("pageshow", (event) => event.persisted && location.reload());

enqueueAction(showSelection);
