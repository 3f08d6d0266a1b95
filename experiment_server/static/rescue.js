// Answers that the server has not taken, as a file for `cotrial import`.

import { show } from "./templates.js";

const PROLIFIC = "https://app.prolific.com/";
export const { participant, design } = document.getElementById("file").dataset;

/** `contents` has the `answers`, and any `replies` to the closing questions with their `wording`. */
export function offerFile(element, contents, isKept) {
  show(element, "file", { kept: isKept, not_kept: !isKept });
  const back = element.querySelector("[data-prolific]");
  if (back) back.href = PROLIFIC;
  if (!contents.answers.length && !contents.replies) {
    element.replaceChildren(...(back ? [back.parentElement] : []));
    return;
  }
  const file = { format: "cotrial-answers", format_version: 1, design, participant, ...contents };
  const blob = new Blob([JSON.stringify(file)], { type: "application/json" });
  const link = { href: URL.createObjectURL(blob), download: `answers-${participant}.json` };
  Object.assign(element.querySelector("[data-file]"), link);
}
