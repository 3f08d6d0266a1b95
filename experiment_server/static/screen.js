// Painting, and timing by the screen's frames.

import { attention } from "./attention.js";

const nextFrame = () => new Promise(requestAnimationFrame);

/** Draw inside an animation frame, and give that frame's time: the onset. */
export async function paint(draw) {
  for (;;) {
    await attention.paused;
    const onset = await nextFrame();
    if (attention.paused) continue;
    draw();
    return onset;
  }
}

// A page that is out of sight gets no frames. Counting a long gap as a short one keeps unseen
// time from passing.
const LONGEST_FRAME_MS = 100;

/** Wait while the page is on screen. What is painted next replaces it after `duration` ms. */
export async function stay(onset, duration) {
  let [previous, frame, shown] = [onset, 0, 0];
  // The next screen takes a frame to paint, so leave one frame early, to the nearest frame.
  while (shown + 1.5 * frame < duration) {
    await attention.paused;
    const now = await nextFrame();
    frame = Math.min(now - previous, LONGEST_FRAME_MS);
    shown += frame;
    previous = now;
  }
}

/** Gives a function that stops the count, and tells how many frames were missed since `onset`. */
export function countDroppedFrames(onset) {
  const gaps = [];
  let previous = onset;
  let request = requestAnimationFrame(function frame(now) {
    if (!attention.paused) gaps.push(now - previous);
    previous = now;
    request = requestAnimationFrame(frame);
  });
  return () => {
    cancelAnimationFrame(request);
    const usual = gaps.sort((a, b) => a - b)[Math.floor((gaps.length - 1) / 2)];
    if (!(usual > 0)) return 0;
    return gaps.reduce((missed, gap) => missed + Math.max(Math.round(gap / usual) - 1, 0), 0);
  };
}
