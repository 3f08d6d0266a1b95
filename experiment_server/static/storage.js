/** Use localStorage. It can be full or turned off, and the study then goes on without it. */
export function withStorage(action) {
  try {
    return action(localStorage);
  } catch (error) {
    console.warn(error);
  }
}

export const keyOf = (participant, name = "") => `cotrial ${participant} ${name}`;

export const keysOf = (participant) =>
  withStorage((storage) => Object.keys(storage).filter((key) => key.startsWith(keyOf(participant)))) ?? [];

/** Whether it was stored. */
export function keep(key, value) {
  const stored = withStorage((storage) => {
    storage.setItem(key, JSON.stringify(value));
    return true;
  });
  return stored ?? false;
}

export const kept = (key) => withStorage((storage) => JSON.parse(storage.getItem(key)));

export const storedAnswers = (participant) =>
  keysOf(participant).map(kept).filter((answer) => Number.isInteger(answer?.sequence));
