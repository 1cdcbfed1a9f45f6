let lastId = 0;

/**
 * Builds an element. Strings become text, never markup.
 *
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Query} [attributes] a string is the class; false and null leave an attribute out
 * @param {...Child} children
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === 'string' ? { class: attributes } : attributes)) {
    if (value !== false && value !== null && value !== undefined) {
      element.setAttribute(name, value === true ? '' : String(value));
    }
  }
  fill(element, children);
  return element;
}

/**
 * Replaces an element's content. If that removes the focused control, the focus goes to the new control with the
 * same `data-focus`, or else stays within the element.
 *
 * @param {HTMLElement} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  const focused = document.activeElement;
  const hadFocus = focused instanceof HTMLElement && element.contains(focused);
  element.replaceChildren(...flatten(children));
  if (hadFocus && document.activeElement !== focused) {
    const twin = element.querySelector(`[data-focus="${CSS.escape(focused.dataset.focus ?? '')}"]`);
    focus(twin instanceof HTMLElement ? twin : element);
  }
}

/** @param {HTMLElement} element */
export function focus(element) {
  if (element.tabIndex < 0) {
    element.tabIndex = -1;
  }
  element.focus({ preventScroll: true });
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

export function uniqueId() {
  return `oxide-${++lastId}`;
}

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
function flatten(child) {
  if (Array.isArray(child)) {
    return child.flatMap(flatten);
  }
  return child ? [child] : [];
}
