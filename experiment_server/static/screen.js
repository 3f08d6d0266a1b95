// Drawing and timing. Text reaches the page through textContent only, so it stays text.

/** Replace an element's content with one of the page's templates. */
export function show(element, template, fields = {}) {
  const content = document.getElementById(template).content.cloneNode(true);
  for (const node of content.querySelectorAll("[data-if]")) {
    if (!fields[node.dataset.if]) node.remove();
  }
  for (const node of content.querySelectorAll("[data-field]")) {
    const texts = [fields[node.dataset.field]].flat();
    node.replaceWith(...texts.map((text) => Object.assign(node.cloneNode(), { textContent: text })));
  }
  element.replaceChildren(content);
}

/** Draw inside an animation frame, and give that frame's time: the onset. */
export function paint(draw) {
  return new Promise((resolve) =>
    requestAnimationFrame((onset) => {
      draw();
      resolve(onset);
    }),
  );
}

// A hidden tab gets no frames. Counting a long gap as a short one keeps unseen time from passing.
const LONGEST_FRAME_MS = 100;

/** Wait while the page is on screen. What is painted next replaces it after `duration` ms. */
export async function stay(onset, duration) {
  let [previous, frame, shown] = [onset, 0, 0];
  // The next screen takes a frame to paint, so leave one frame early, to the nearest frame.
  while (shown + 1.5 * frame < duration) {
    const now = await new Promise(requestAnimationFrame);
    frame = Math.min(now - previous, LONGEST_FRAME_MS);
    shown += frame;
    previous = now;
  }
}
