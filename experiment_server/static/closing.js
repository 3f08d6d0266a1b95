// The closing questions and the debrief. A plain form would be lost if the server were down.

import { offerFile, participant } from "./rescue.js";
import { keep, kept, keyOf } from "./storage.js";

const REQUEST_TIMEOUT_MS = 10_000;
const RETRY_MS = 2000;
const DRAFT = keyOf(participant, "replies");
const form = document.querySelector("form");
const waiting = document.getElementById("waiting");
const hasQuestions = Boolean(form.querySelector("[name^=question-]"));
let sending = false;

const replies = () =>
  Object.fromEntries([...new FormData(form)].filter(([name]) => name.startsWith("question-")));

/** Whether the server answered. The page that it then shows says how things stand. */
async function send() {
  try {
    const reply = await fetch(form.action, {
      method: "POST",
      body: new URLSearchParams(new FormData(form)),
      redirect: "manual",
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    return reply.status < 500 && reply.status !== 429;
  } catch {
    return false;
  }
}

/** Every trial is stored by now, so the file needs only the replies. */
function keepReplies() {
  const contents = { answers: [] };
  if (hasQuestions) Object.assign(contents, { wording: form.wording.value, replies: replies() });
  const isKept = !hasQuestions || keep(DRAFT, contents.replies);
  if (!waiting.hidden) offerFile(waiting.querySelector(".offer"), contents, isKept);
}

for (const [name, value] of Object.entries(kept(DRAFT) ?? {})) {
  if (form.elements[name]) form.elements[name].value = value;
}
form.addEventListener("input", keepReplies);
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (sending) return;
  sending = true;
  while (!(await send())) {
    if (waiting.hidden) {
      waiting.hidden = false;
      keepReplies();
      waiting.scrollIntoView();
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
  location.reload();
});
