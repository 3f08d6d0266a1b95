/** Use localStorage. It can be full or turned off, and the study then goes on without it. */
export function withStorage(action) {
  try {
    return action(localStorage);
  } catch (error) {
    console.warn(error);
  }
}
