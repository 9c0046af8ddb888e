/* Controls that stand for one key of the state. */
import { el } from "../base/dom.js";

/**
 * @typedef {import("../base/state.js").State} State
 * @typedef {{element: HTMLElement, render: () => void}} Part
 */

/**
 * The state holds the index of the option.
 * @param {State} state
 * @param {string} key
 * @param {string} label
 * @param {string[]} options
 * @param {() => number} current
 * @param {import("../base/state.js").Changes} [also] What changes with it.
 * @returns {Part}
 */
export function chooser(state, key, label, options, current, also = {}) {
  const select = el("select", { name: key }, ...options.map((text) => el("option", "", text)));
  select.disabled = options.length < 2;
  select.onchange = () => state.set({ ...also, [key]: select.selectedIndex });
  return {
    element: el("label", "chooser", label, select),
    render: () => (select.selectedIndex = current()),
  };
}

/**
 * @param {State} state
 * @param {string} key
 * @param {string} label
 * @param {string} title
 * @param {import("../base/state.js").Changes} [also] What changes with it.
 * @returns {Part}
 */
export function toggle(state, key, label, title, also = {}) {
  const onclick = () => state.set({ ...also, [key]: state.get(key) ? "" : 1 });
  const element = el("button", { title, onclick }, label);
  return { element, render: () => (element.ariaPressed = `${Boolean(state.get(key))}`) };
}

/**
 * A filter that is in force, which a click removes.
 * @param {State} state
 * @param {string} key
 * @param {string} text
 */
export function filterChip(state, key, text) {
  const onclick = () => state.set({ [key]: "" });
  return el("button", { className: "chip", title: "Remove this filter", onclick }, text);
}
