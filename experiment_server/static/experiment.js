// Replays the trials that the server sends. Nothing here is random.

import { attention } from "./attention.js";
import { Outbox } from "./outbox.js";
import { ChoicePlugin, ScreenPlugin, TextPlugin } from "./plugins.js";
import { offerFile } from "./rescue.js";
import { keep, kept, keyOf, withStorage } from "./storage.js";
import { show } from "./templates.js";

const BLANK = "___";
const PRACTICE = 0;
const PATIENCE_MS = 12_000;
const stage = document.getElementById("stage");
const hint = document.getElementById("hint");
const { participant } = stage.dataset;
const outbox = new Outbox(participant, (reason) => stop(reason));
let stopped = false;

const screen = (template, fields, duration_ms = null) => ({
  type: ScreenPlugin,
  template,
  fields,
  duration_ms,
});

function showHint(task) {
  if (task.kind === "text") return show(hint, "typing");
  const legend = task.keys.map(([key, answer]) => {
    const entry = document.createElement("span");
    show(entry, "key", { key: key.toUpperCase(), answer });
    return entry;
  });
  hint.replaceChildren(...legend);
}

/** Instructions before a task, and a pause before each of its later episodes. */
function screensBefore(trial, previous, session, resumed) {
  const task = session.tasks[trial.task];
  const practiceDone = screen("practice-done", {
    feedback: task.kind === "choice",
    breaks: task.episodes > 1,
  });
  if (trial.task !== previous?.task) {
    const fields = {
      number: task.number,
      count: Object.keys(session.tasks).length,
      paragraphs: task.instructions,
      practice: trial.episode === PRACTICE,
      resumed,
    };
    const instructions = { ...screen("instructions", fields), on_start: () => showHint(task) };
    return trial.after_practice ? [instructions, practiceDone] : [instructions];
  }
  if (trial.episode === previous.episode) return [];
  if (previous.episode === PRACTICE) return [practiceDone];
  return [screen("break", { done: previous.episode, count: task.episodes })];
}

// Reading the ending is the exposure. It is owed from its frame's onset to its own, so that a
// reload in between neither skips it nor shows it twice.
const OWED = keyOf(participant, "ending");

function endingScreen({ text, answer }, session) {
  const [before, after] = text.split(BLANK);
  return {
    ...screen("ending", { before, answer, after }, session.timing.ending_ms),
    on_start: () => stopped || withStorage((storage) => storage.removeItem(OWED)),
  };
}

/** The timed trial, and the ending or the feedback that follows it. */
function screensOf(trial, session, begin, on_finish) {
  const { tasks, timing } = session;
  const { text, answer } = trial;
  const task = tasks[trial.task];
  function before_onset() {
    if (stopped) return;
    if (task.kind === "text") keep(OWED, { text, answer });
    begin();
  }
  const timed = { text, fixation_ms: timing.fixation_ms, before_onset, on_finish };
  if (task.kind === "text") return [{ type: TextPlugin, ...timed }, endingScreen(trial, session)];
  const choice = { type: ChoicePlugin, keys: task.keys.map(([key]) => key), ...timed };
  if (trial.episode !== PRACTICE) return [choice];
  const feedback = () => {
    const right = new Map(task.keys).get(trial.response) === answer;
    return { right, wrong: !right, text, answer };
  };
  return [choice, screen("feedback", feedback, timing.feedback_ms)];
}

async function run() {
  // The newest tab takes over. An older one would show again what this one has been through.
  const tabs = new BroadcastChannel(participant);
  tabs.onmessage = () => stop("elsewhere");
  tabs.postMessage("opened");
  const reply = await fetch(`api/session?${new URLSearchParams({ participant })}`);
  if (reply.status === 410) return stop("erased");
  if (!reply.ok) return stop("failed");
  const session = await reply.json();
  if (stopped) return;
  outbox.restore(session.trials.map((trial) => trial.sequence));
  const jsPsych = initJsPsych({
    display_element: stage,
    show_progress_bar: true,
    auto_update_progress_bar: false,
    message_progress_bar: "",
  });
  const trials = session.trials.filter((trial) => !outbox.has(trial.sequence));
  let answered = session.total - trials.length;
  const owed = kept(OWED);

  const timeline = trials.flatMap((trial, index) => {
    const { sequence } = trial;
    const resumed = index === 0 && answered > 0;
    function record({ answer }) {
      trial.response = answer.response;
      outbox.add({ sequence, resumed, ...answer });
      jsPsych.progressBar.progress = ++answered / session.total;
    }
    return [
      ...screensBefore(trial, trials[index - 1], session, resumed && !owed),
      ...screensOf(trial, session, () => outbox.begin(sequence, resumed), record),
    ];
  });
  if (timeline.length) {
    // It belongs to the last trial, so it comes before anything of the next task.
    if (owed) timeline.unshift(screen("welcome", {}), endingScreen(owed, session));
    function on_timeline_start() {
      stage.querySelector("#jspsych-progressbar-container span").textContent = stage.dataset.progress;
      jsPsych.progressBar.progress = answered / session.total;
    }
    await jsPsych.run([{ timeline, on_timeline_start }]);
  }
  if (stopped) return;
  stop("saving");
  setTimeout(offerAnswers, PATIENCE_MS);
  await outbox.flush();
  location.reload(); // The server moves on only if it holds every trial.
}

/** With its display off the page, jsPsych takes no further answer. */
function stop(template) {
  if (template === "erased") return location.reload(); // That page says so.
  if (stopped) return;
  stopped = true;
  attention.release();
  outbox.abandon();
  hint.replaceChildren();
  show(stage, template);
  if (template === "failed") offerAnswers();
}

function offerAnswers() {
  offerFile(stage.querySelector(".offer"), { answers: outbox.all() }, outbox.isKept());
}

addEventListener("pageshow", (event) => event.persisted && location.reload());
run().catch((error) => {
  stop("failed");
  throw error;
});
