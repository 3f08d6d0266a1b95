// Replays the trials that the server sends. Nothing here is random.

import { Outbox } from "./outbox.js";
import { ChoicePlugin, ScreenPlugin, TextPlugin } from "./plugins.js";
import { show } from "./screen.js";
import { withStorage } from "./storage.js";

const BLANK = "___";
const PRACTICE = 0;
const stage = document.getElementById("stage");
const hint = document.getElementById("hint");
let stopped = false;

const screen = (template, fields, duration_ms = null) => ({
  type: ScreenPlugin,
  template,
  fields,
  duration_ms,
});

function showHint(task) {
  if (task.kind === "text") return show(hint, "typing");
  const [[leftKey, left], [rightKey, right]] = task.keys;
  const keys = { leftKey: leftKey.toUpperCase(), rightKey: rightKey.toUpperCase() };
  show(hint, "keys", { ...keys, left, right });
}

/** Instructions before a task, and a pause before each of its later episodes. */
function screensBefore(trial, previous, session, resumed) {
  const task = session.tasks[trial.task];
  if (trial.task !== previous?.task) {
    const fields = {
      number: task.number,
      count: Object.keys(session.tasks).length,
      paragraphs: task.instructions,
      practice: trial.episode === PRACTICE,
      resumed,
    };
    return [{ ...screen("instructions", fields), on_start: () => showHint(task) }];
  }
  if (trial.episode === previous.episode) return [];
  if (previous.episode === PRACTICE) {
    const fields = { feedback: task.kind === "choice", breaks: task.episodes > 1 };
    return [screen("practice-done", fields)];
  }
  return [screen("break", { done: previous.episode, count: task.episodes })];
}

// Reading the ending is the exposure. It is owed from the answer until it has had its time, so
// that a reload in between shows it again.
const owedKey = (session) => `cotrial-ending ${session.participant}`;

function endingScreen({ text, answer }, session) {
  const [before, after] = text.split(BLANK);
  return {
    ...screen("ending", { before, answer, after }, session.timing.ending_ms),
    on_start: () => withStorage((s) => s.setItem(owedKey(session), JSON.stringify({ text, answer }))),
    on_finish: () => stopped || withStorage((storage) => storage.removeItem(owedKey(session))),
  };
}

/** A fixation cross, the timed trial, and the ending or the feedback that follows it. */
function screensOf(trial, session, callbacks) {
  const { tasks, timing } = session;
  const { text, answer } = trial;
  const task = tasks[trial.task];
  const fixation = screen("fixation", {}, timing.fixation_ms);
  if (task.kind === "text") {
    return [fixation, { type: TextPlugin, text, ...callbacks }, endingScreen(trial, session)];
  }
  const choice = { type: ChoicePlugin, text, keys: task.keys.map(([key]) => key), ...callbacks };
  if (trial.episode !== PRACTICE) return [fixation, choice];
  const feedback = () => {
    const right = new Map(task.keys).get(trial.response) === answer;
    return { right, wrong: !right, text, answer };
  };
  return [fixation, choice, screen("feedback", feedback, timing.feedback_ms)];
}

async function run() {
  const reply = await fetch("api/session");
  if (!reply.ok) throw new Error(`The session was refused with status ${reply.status}.`);
  const session = await reply.json();
  const jsPsych = initJsPsych({
    display_element: stage,
    show_progress_bar: true,
    auto_update_progress_bar: false,
    message_progress_bar: "Progress",
  });
  const outbox = new Outbox(session.participant, () => stop("failed"));
  // The newest tab takes over. An older one would show again what this one has been through.
  const tabs = new BroadcastChannel(session.participant);
  tabs.onmessage = () => stop("elsewhere");
  tabs.postMessage("opened");
  const trials = session.trials.filter((trial) => !outbox.has(trial.sequence));
  let answered = session.total - trials.length;

  const timeline = trials.flatMap((trial, index) => {
    const resumed = index === 0 && answered > 0;
    const callbacks = {
      on_start: () => outbox.hold(),
      on_finish: ({ response, rt_ms, first_key_ms }) => {
        trial.response = response;
        outbox.add({ sequence: trial.sequence, response, rt_ms, first_key_ms, resumed });
        jsPsych.progressBar.progress = ++answered / session.total;
      },
    };
    return [
      ...screensBefore(trial, trials[index - 1], session, resumed),
      ...screensOf(trial, session, callbacks),
    ];
  });
  const owed = withStorage((storage) => JSON.parse(storage.getItem(owedKey(session))));
  if (timeline.length) {
    if (owed) timeline.splice(1, 0, endingScreen(owed, session)); // After the instructions.
    const on_timeline_start = () => (jsPsych.progressBar.progress = answered / session.total);
    await jsPsych.run([{ timeline, on_timeline_start }]);
  }
  stop("saving");
  await outbox.flush();
  location.reload(); // The server moves on to the debrief only if it holds every trial.
}

/** With its display off the page, jsPsych takes no further answer. */
function stop(template) {
  stopped = true;
  hint.replaceChildren();
  show(stage, template);
}

run().catch((error) => {
  stop("failed");
  throw error;
});
