/* Making elements. Strings become text nodes, so nothing from a recording is parsed as markup. */

/** @typedef {Node | string | false | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> | string} [properties] A string is the class.
 * @param {Child[]} children
 */
export function el(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  fill(element, ...children);
  return element;
}

/**
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== false && child !== undefined));
}

/**
 * @param {string} label
 * @param {string} title
 * @param {() => void} action
 */
export function button(label, title, action) {
  return el("button", { title, onclick: action }, label);
}

/** @param {[string, Child][]} facts Labels with their values. */
export function factList(facts) {
  const items = facts.flatMap(([label, value]) => [el("dt", "", label), el("dd", "", value)]);
  return el("dl", "facts", ...items);
}

/**
 * Whether a key is free for an element: not dealt with, nor the browser's, nor typed into a field.
 * @param {KeyboardEvent} event
 * @param {HTMLElement} element
 */
export function isKeyFree({ target, defaultPrevented, ctrlKey, metaKey, altKey }, element) {
  const typing = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
  return !(defaultPrevented || ctrlKey || metaKey || altKey || (typing && target !== element));
}

/**
 * @param {HTMLElement} element
 * @param {Record<string, () => void>} actions By KeyboardEvent.key.
 */
export function bindKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    if (!isKeyFree(event, element) || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  });
}

const DRAG_THRESHOLD_PX = 3;

/**
 * Tells a drag from a click.
 * @param {HTMLElement} element
 * @param {(down: PointerEvent) => (move: PointerEvent) => void} startDrag
 * @param {(down: PointerEvent) => void} click
 */
export function bindDrag(element, startDrag, click) {
  element.addEventListener("pointerdown", (down) => {
    if (down.button !== 0) return;
    /** @type {((move: PointerEvent) => void) | undefined} */
    let drag;
    const done = new AbortController();
    /** @param {PointerEvent} move */
    const follow = (move) => {
      if (Math.hypot(move.x - down.x, move.y - down.y) > DRAG_THRESHOLD_PX)
        drag ??= startDrag(down);
      drag?.(move);
    };
    element.setPointerCapture(down.pointerId);
    element.addEventListener("pointermove", follow, done);
    element.addEventListener("pointerup", () => drag || click(down), done);
    element.addEventListener("lostpointercapture", () => done.abort(), done);
  });
}

/**
 * @param {Element} element
 * @param {MouseEvent} event
 */
export function pointIn(element, event) {
  const { left, top } = element.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}
