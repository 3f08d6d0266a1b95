// Text reaches the page through textContent only, so it stays text.

/** A copy of one of the page's templates. */
export function filled(template, fields = {}) {
  const content = document.getElementById(template).content.cloneNode(true);
  for (const node of content.querySelectorAll("[data-if]")) {
    if (!fields[node.dataset.if]) node.remove();
  }
  for (const node of content.querySelectorAll("[data-field]")) {
    const texts = [fields[node.dataset.field]].flat();
    node.replaceWith(...texts.map((text) => Object.assign(node.cloneNode(), { textContent: text })));
  }
  return content;
}

/** Replace an element's content with a template. */
export function show(element, template, fields = {}) {
  element.replaceChildren(filled(template, fields));
}
