// What every tab needs: requests, messages, dialogs, the reviewer's name and the filters.

export const $ = (selector) => document.querySelector(selector);
export const $$ = (selector) => [...document.querySelectorAll(selector)];
export const messages = $("#toast").dataset;
let toastTimer;

export function showToast(message, isError = false) {
  Object.assign($("#toast"), { textContent: message, hidden: false });
  $("#toast").classList.toggle("error", isError);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").hidden = true), isError ? 8000 : 2500);
}

// Throws an error whose message is in the page's language.
export async function sendRequest(url, options = {}) {
  const headers = { "X-Requested-With": "mser-ocr", ...options.headers };
  const response = await fetch(url, { ...options, headers }).catch(() => null);
  if (response?.ok) return response;
  const body = await response?.json().catch(() => null);
  throw Object.assign(new Error(body?.detail ?? messages.offline), { status: response?.status });
}

export function postAsReviewer(url, fields = {}) {
  const body = JSON.stringify({ ...fields, reviewer: requireReviewer() });
  return sendRequest(url, { method: "POST", headers: { "Content-Type": "application/json" }, body });
}

// Replaces the contents of every `data-live` element with those of the page at `url`.
export async function replaceLiveParts(url) {
  const html = await (await sendRequest(url)).text();
  const page = new DOMParser().parseFromString(html, "text/html");
  const parts = $$("[data-live]").map((part) => [part, page.getElementById(part.id)]);
  if (parts.some(([, replacement]) => !replacement)) throw new Error(messages.offline);
  for (const [part, replacement] of parts) part.replaceChildren(...replacement.childNodes);
}

// Resolves to the value of the button that closed the dialog, or to "" if it was cancelled.
export function showDialog(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

// It does not move the focus to the name field, where the next shortcut keys would become the name.
export function requireReviewer() {
  const name = $("#reviewer").dataset.proxyName ?? localStorage.reviewer;
  if (!name && !$("#reviewer").disabled) throw new Error(messages.name_required);
  return name;
}

function showReviewer() {
  if ($("#reviewer").disabled) return;
  $("#reviewer").textContent = localStorage.reviewer || namePrompt;
  $("#reviewer").classList.toggle("missing", !localStorage.reviewer);
}

const namePrompt = $("#reviewer").textContent;
showReviewer();
window.addEventListener("storage", showReviewer);
$("#reviewer").addEventListener("click", async () => {
  const field = $("#name-dialog input");
  field.value = localStorage.reviewer ?? "";
  if (await showDialog($("#name-dialog"))) localStorage.reviewer = field.value.trim();
  showReviewer();
  $("#reviewer").blur();
});

// The second click of a double click would land on the next hit's button, or on a dialog's.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("dialog button, #choices, #undo")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

$("#language").addEventListener("click", () => {
  const url = new URL(location);
  url.searchParams.set("language", $("#language").value);
  location.replace(url);
});

const filters = $("#filters");
filters?.addEventListener("change", ({ target }) => {
  if (target.name === "state") filters.verdict.value = target.selectedOptions[0].dataset.verdict;
  if (target.matches("select")) filters.requestSubmit();
});
// After Back, browsers restore the controls as they were left, not as the list was filtered.
window.addEventListener("pageshow", () => filters?.reset());

// The server formats times, in the zone of this cookie.
const zoneCookie = `mser_ocr_time_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}`;
if (!document.cookie.includes(zoneCookie)) {
  document.cookie = `${zoneCookie}; path=/; max-age=31536000; samesite=lax`;
  const isOtherZone = Number($("header").dataset.utcOffset) !== -new Date().getTimezoneOffset();
  if (isOtherZone && document.cookie.includes(zoneCookie)) location.reload();
}
