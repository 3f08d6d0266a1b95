// jsPsych plugins: one for each response kind, and one for the screens between trials.
//
// jsPsych's own clock starts when a key listener is set and stops in its handler. Here the onset
// is the frame that paints the text, and the response is the time stamp of the key event itself.

import { attention } from "./attention.js";
import { countDroppedFrames, paint, stay } from "./screen.js";
import { show } from "./templates.js";

const { ParameterType } = jsPsychModule;
const TEXT = { type: ParameterType.STRING };
const TIME = { type: ParameterType.FLOAT };
const TIMED = { text: TEXT, fixation_ms: TIME, before_onset: { type: ParameterType.FUNCTION } };
const ANSWER = { answer: { type: ParameterType.OBJECT } };

/** The letter on the key or, in another alphabet, the one that QWERTY has in its place. */
const letterOf = (event) =>
  (/^[a-z]$/i.test(event.key) ? event.key : event.code.replace(/^Key/, "")).toLowerCase();

const since = (onset, event) => Math.round((event.timeStamp - onset) * 10) / 10;

/**
 * A fixation cross, then the stimulus until a key ends it. Gives that key, the onset and the flags.
 * `draw` shows the stimulus, `ends` says if a key answers it, and `isEarly` if a key that comes
 * before it was meant to.
 */
async function timed(display, { text, fixation_ms, before_onset }, { draw, ends, isEarly }) {
  let [anticipated, onset, finish] = [false, Infinity, null];
  function listener(event) {
    if (!display.isConnected || event.repeat || attention.paused) return;
    if (event.timeStamp < onset) anticipated ||= isEarly(event);
    else if (ends(event)) {
      event.preventDefault();
      finish(event);
    }
  }
  attention.watching = display.isConnected;
  document.addEventListener("keydown", listener);
  await stay(await paint(() => show(display, "fixation")), fixation_ms);
  before_onset();
  onset = await paint(draw);
  const droppedFrames = countDroppedFrames(onset);
  const event = await new Promise((resolve) => (finish = resolve));
  document.removeEventListener("keydown", listener);
  const measured = {
    rt_ms: since(onset, event),
    anticipated,
    lost_focus: attention.takeLoss(),
    dropped_frames: droppedFrames(),
    // A browser's translation, or an extension, can rewrite the page.
    text_changed: display.querySelector("[data-stimulus]")?.textContent !== text,
  };
  return { event, onset, measured };
}

export class ChoicePlugin {
  static info = {
    name: "cotrial-choice",
    version: "2",
    parameters: { ...TIMED, keys: { ...TEXT, array: true } },
    data: ANSWER,
  };

  async trial(display, trial) {
    const ends = (event) =>
      trial.keys.includes(letterOf(event)) && !(event.ctrlKey || event.metaKey || event.altKey);
    const draw = () => show(display, "choice", { text: trial.text });
    const { event, measured } = await timed(display, trial, { draw, ends, isEarly: ends });
    return { answer: { response: letterOf(event), ...measured } };
  }
}

export class TextPlugin {
  static info = { name: "cotrial-text", version: "2", parameters: TIMED, data: ANSWER };

  async trial(display, trial) {
    let [input, firstKey, keystrokes, pasted] = [null, null, 0, false];
    function draw() {
      show(display, "text", { text: trial.text });
      input = display.querySelector("input");
      for (const type of ["paste", "drop"]) input.addEventListener(type, () => (pasted = true));
      input.focus();
    }
    function ends(event) {
      input.focus(); // After a stray click, typing still reaches the box.
      if (event.key !== "Enter") {
        firstKey ??= event;
        keystrokes += event.isTrusted;
      }
      // An Enter that confirms a composition is no submission. Safari marks it only by its code.
      const composing = event.isComposing || event.keyCode === 229;
      return event.key === "Enter" && !composing && input.value.trim() !== "";
    }
    const isEarly = (event) => event.key?.length === 1;
    const { onset, measured } = await timed(display, trial, { draw, ends, isEarly });
    // A round trip through UTF-8 mends half an emoji, which the server could not store.
    const response = new TextDecoder().decode(new TextEncoder().encode(input.value.slice(0, 200)));
    const first_key_ms = firstKey && since(onset, firstKey);
    const untyped = keystrokes < [...response].length;
    return { answer: { response, first_key_ms, pasted, untyped, ...measured } };
  }
}

/** Shows a template for a time or, without one, until its button is pressed. */
export class ScreenPlugin {
  static info = {
    name: "cotrial-screen",
    version: "2",
    parameters: {
      template: TEXT,
      fields: { type: ParameterType.OBJECT, default: {} },
      duration_ms: { ...TIME, default: null },
    },
    data: {},
  };

  async trial(display, { template, fields, duration_ms }) {
    attention.watching = duration_ms !== null && display.isConnected;
    const onset = await paint(() => show(display, template, fields));
    if (duration_ms !== null) return stay(onset, duration_ms);
    const button = display.querySelector("button");
    button.focus({ preventScroll: true }); // Long instructions open at their start.
    scrollTo(0, 0);
    // An Enter that is still held from the last answer must not skip this screen.
    button.addEventListener("keydown", (event) => event.repeat && event.preventDefault());
    await new Promise((resolve) => button.addEventListener("click", resolve));
  }
}
