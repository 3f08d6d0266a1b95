// Answers wait here, and in localStorage, until the server says that it has stored them.

import { withStorage } from "./storage.js";

const ANSWERS_PER_REQUEST = 100;
const REQUEST_TIMEOUT_MS = 30_000;
const RETRY_MS = 2000;

export class Outbox {
  #participant;
  #onRefusal;
  #waiting = new Map();
  #sending = null;
  #quiet = Promise.resolve();
  #endQuiet = () => {};

  /** Takes up whatever an earlier visit left unsent. */
  constructor(participant, onRefusal) {
    this.#participant = participant;
    this.#onRefusal = onRefusal;
    withStorage((storage) => {
      for (const [key, value] of Object.entries(storage)) {
        if (key.startsWith(this.#key(""))) this.#waiting.set(key, JSON.parse(value));
      }
    });
    this.flush();
  }

  has(sequence) {
    return this.#waiting.has(this.#key(sequence));
  }

  /** Start no network or storage work until the next answer: a response is being timed. */
  hold() {
    this.#quiet = new Promise((resolve) => (this.#endQuiet = resolve));
  }

  add(answer) {
    const key = this.#key(answer.sequence);
    this.#waiting.set(key, answer);
    withStorage((storage) => storage.setItem(key, JSON.stringify(answer)));
    this.#endQuiet();
    this.flush();
  }

  /** Resolves once nothing is waiting. */
  flush() {
    return (this.#sending ??= this.#send().finally(() => (this.#sending = null)));
  }

  async #send() {
    while (this.#waiting.size) {
      await this.#quiet;
      const stored = await this.#post([...this.#waiting.values()].slice(0, ANSWERS_PER_REQUEST));
      await this.#quiet;
      for (const key of stored.map((sequence) => this.#key(sequence))) {
        this.#waiting.delete(key);
        withStorage((storage) => storage.removeItem(key));
      }
      if (!stored.length) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  /** The sequence numbers that the server acknowledged: none, if anything went wrong. */
  async #post(answers) {
    try {
      const reply = await fetch("api/answers", {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify({ participant: this.#participant, answers }),
        signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
      });
      if (reply.status === 400 || reply.status === 403) this.#onRefusal();
      await this.#quiet;
      return reply.ok ? ((await reply.json()).stored ?? []) : [];
    } catch {
      return [];
    }
  }

  #key(sequence) {
    return `cotrial ${this.#participant} ${sequence}`;
  }
}
