// The Sellers tab: issuing notices.

import { $, messages, postAsReviewer, replaceLiveParts, requireReviewer } from "./page.js";
import { showDialog, showToast } from "./page.js";

async function issueNotices({ seller, question }) {
  requireReviewer();
  $("#notice-dialog h1").textContent = question;
  if (!(await showDialog($("#notice-dialog")))) return;
  const response = await postAsReviewer("/notices", { seller, days: $("[name=days]").value });
  const [, fileName] = response.headers.get("Content-Disposition").split("UTF-8''");
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: decodeURIComponent(fileName) }).click();
  showToast(messages.notice_issued);
  await replaceLiveParts(location.href);
}

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-question]");
  if (!button) return;
  button.disabled = true;
  await issueNotices(button.dataset).catch((error) => showToast(error.message, true));
  button.disabled = false;
});
