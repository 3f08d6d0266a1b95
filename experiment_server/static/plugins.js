// jsPsych plugins: one for each response kind, and one for the screens between trials.
//
// jsPsych's own clock starts when a key listener is set and stops in its handler. Here the onset
// is the frame that paints the text, and the response is the time stamp of the key event itself.

import { paint, show, stay } from "./screen.js";

const { ParameterType } = jsPsychModule;
const TEXT = { type: ParameterType.STRING };
const TIME = { type: ParameterType.FLOAT };

/** Wait for a fresh key press that `accepts` takes, made while the trial is on the page. */
function keyPress(display, onset, accepts) {
  return new Promise((resolve) => {
    document.addEventListener("keydown", function listener(event) {
      if (!display.isConnected || event.repeat || event.timeStamp < onset) return;
      if (!accepts(event)) return;
      event.preventDefault();
      document.removeEventListener("keydown", listener);
      resolve(event);
    });
  });
}

/** The letter on the key or, in another alphabet, the one that QWERTY has in its place. */
const letterOf = (event) =>
  (/^[a-z]$/i.test(event.key) ? event.key : event.code.replace(/^Key/, "")).toLowerCase();

const since = (onset, event) => Math.round((event.timeStamp - onset) * 10) / 10;

export class ChoicePlugin {
  static info = {
    name: "cotrial-choice",
    version: "1",
    parameters: { text: TEXT, keys: { ...TEXT, array: true } },
    data: { response: TEXT, rt_ms: TIME },
  };

  async trial(display, { text, keys }) {
    const isAnswer = (event) =>
      keys.includes(letterOf(event)) && !(event.ctrlKey || event.metaKey || event.altKey);
    const onset = await paint(() => show(display, "choice", { text }));
    const event = await keyPress(display, onset, isAnswer);
    return { response: letterOf(event), rt_ms: since(onset, event) };
  }
}

export class TextPlugin {
  static info = {
    name: "cotrial-text",
    version: "1",
    parameters: { text: TEXT },
    data: { response: TEXT, rt_ms: TIME, first_key_ms: TIME },
  };

  async trial(display, { text }) {
    const onset = await paint(() => show(display, "text", { text }));
    const input = display.querySelector("input");
    input.focus();
    let firstKey = null;
    const event = await keyPress(display, onset, (event) => {
      input.focus(); // After a stray click, typing still reaches the box.
      if (event.key !== "Enter") firstKey ??= since(onset, event);
      // An Enter that confirms a composed character is not a submission.
      return event.key === "Enter" && !event.isComposing && input.value.trim() !== "";
    });
    // A round trip through UTF-8 mends half an emoji, which the server could not store.
    const response = new TextDecoder().decode(new TextEncoder().encode(input.value));
    return { response, rt_ms: since(onset, event), first_key_ms: firstKey };
  }
}

/** Shows a template for a time or, without one, until its button is pressed. */
export class ScreenPlugin {
  static info = {
    name: "cotrial-screen",
    version: "1",
    parameters: {
      template: TEXT,
      fields: { type: ParameterType.OBJECT, default: {} },
      duration_ms: { ...TIME, default: null },
    },
    data: {},
  };

  async trial(display, { template, fields, duration_ms }) {
    const onset = await paint(() => show(display, template, fields));
    if (duration_ms !== null) return stay(onset, duration_ms);
    const button = display.querySelector("button");
    button.focus();
    await new Promise((resolve) => button.addEventListener("click", resolve));
  }
}
