// Shows the selected hit's occurrences, one at a time, in the original and in the stored crop.

import { $, $$ } from "./page.js";
import { Viewer } from "./viewer.js";

let stage, crop, index, isOriginalUnavailable;

export const zoomActions = {
  zoom_in: () => stage?.zoomBy(1.5),
  zoom_out: () => stage?.zoomBy(1 / 1.5),
  zoom_to_hit: () => stage?.zoomToHit(),
  zoom_to_fit: () => stage?.zoomToFit(),
  toggle_boxes: () => document.body.classList.toggle("boxes-hidden"),
};

export function showEvidence() {
  [stage, index, isOriginalUnavailable] = [undefined, 0, false];
  document.body.classList.remove("boxes-hidden");
  if (!$("#hit")) return;
  stage = new Viewer($("#stage .viewport"), 0.5, () => {
    if (isOriginalUnavailable) return ($("#stage figure").hidden = true);
    isOriginalUnavailable = true;
    $("#image-unavailable").hidden = false;
    stepOccurrence(0);
  });
  crop = new Viewer($("#evidence .viewport"), 1, () => showCropMessage(true));
  stepOccurrence(0);
}

function showCropMessage(isMissing) {
  $("#evidence .viewport").hidden = isMissing;
  const textContent = $$(".occurrence")[index].dataset.missing;
  Object.assign($("#evidence .empty"), { textContent, hidden: !isMissing });
}

export function stepOccurrence(step) {
  const elements = $$(".occurrence");
  if (!elements.length) return;
  index = (index + step + elements.length) % elements.length;
  elements.forEach((element, position) => (element.hidden = position !== index));
  $("#repeat-number")?.replaceChildren(index + 1);

  const { id, size } = $("#hit").dataset;
  const current = elements[index].dataset;
  const [box, region] = [JSON.parse(current.box), JSON.parse(current.region)];
  const cropUrl = `/hits/${id}/evidence?occurrence=${index}`;
  showCropMessage(!region);
  if (region) crop.showImage(cropUrl, region, box);
  $("#stage figure").hidden = isOriginalUnavailable && !region;
  if (!isOriginalUnavailable) {
    const otherBoxes = elements
      .filter((element) => element.hidden && element.dataset.frame === current.frame)
      .map((element) => JSON.parse(element.dataset.box));
    const url = `/hits/${id}/image?frame=${current.frame}`;
    stage.showImage(url, [0, 0, ...JSON.parse(size)], box, otherBoxes);
  } else if (region) stage.showImage(cropUrl, region, box);
}

window.addEventListener("resize", () => stepOccurrence(0));
