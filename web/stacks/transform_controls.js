/* Choosing transforms, and the bar that lists those in force. */
import { button, el, fill } from "../base/dom.js";
import { formatShare } from "../base/format.js";
import { nameLabel } from "../base/names.js";
import { spellTransforms } from "./transforms.js";

/**
 * @typedef {import("./explorer.js").Explorer} Explorer
 * @typedef {import("./transforms.js").Transform} Transform
 */

const NAME_LIMIT = 40;

/** @type {Record<string, {action: string, meaning: string, done: string}>} By letter. */
export const TRANSFORMS = {
  f: { action: "Focus", meaning: "Keep only its stacks, and start them at it", done: "Focus on" },
  m: { action: "Merge into caller", meaning: "Give its own cost to its caller", done: "Merged" },
  l: {
    action: "Collapse library",
    meaning: "Make one frame of each run of calls within its library",
    done: "Collapsed",
  },
  r: {
    action: "Collapse recursion",
    meaning: "Make one frame of the calls that lead back to it",
    done: "No recursion in",
  },
};

/**
 * The transforms that make sense for a function, and what is selected after each.
 * @param {Explorer} explorer
 * @param {number} func
 */
function choicesFor({ functions, weights }, func) {
  if (func <= 0) return [];
  const library = functions.libraryOf[func];
  return [
    { letter: "f", func, selects: func, applies: true },
    { letter: "m", func, selects: 0, applies: functions.isCode(func) },
    { letter: "l", func: library, selects: library, applies: library > 0 && library !== func },
    { letter: "r", func, selects: func, applies: weights.stacks.recurs(func) },
  ].filter(({ applies }) => applies);
}

/**
 * A path to a frame means nothing in other stacks, so the zoom goes.
 * @param {Explorer} explorer
 * @param {Transform[]} transforms
 * @param {import("../base/state.js").Changes} [also]
 */
function setTransforms({ state }, transforms, also) {
  state.set({ transforms: spellTransforms(transforms), zoom: "", ...also });
}

/**
 * Does nothing if the transform makes no sense for the function, or has just been made.
 * @param {Explorer} explorer
 * @param {string} letter
 * @param {number} func
 */
export function addTransform(explorer, letter, func) {
  const choice = choicesFor(explorer, func).find((each) => each.letter === letter);
  const last = explorer.transforms.at(-1);
  if (!choice || (last?.letter === letter && last.func === choice.func)) return;
  setTransforms(explorer, [...explorer.transforms, choice], { function: choice.selects || "" });
}

/**
 * @param {Explorer} explorer
 * @param {number} func
 */
export function transformButtons(explorer, func) {
  return choicesFor(explorer, func).map(({ letter }) => {
    const { action, meaning } = TRANSFORMS[letter];
    return button(action, `${meaning} (${letter})`, () => addTransform(explorer, letter, func));
  });
}

export class TransformBar {
  element = el("section", { className: "transforms", ariaLabel: "Transforms" });

  /** @param {Explorer} explorer */
  constructor(explorer) {
    this.explorer = explorer;
  }

  render() {
    const { explorer } = this;
    const { transforms, functions } = explorer;
    const chips = transforms.map(({ letter, func }, index) => {
      const onclick = () => setTransforms(explorer, transforms.toSpliced(index, 1));
      const name = nameLabel(functions.names[func], NAME_LIMIT);
      const properties = { className: "chip", title: "Undo this", onclick };
      return el("button", properties, `${TRANSFORMS[letter].done} `, name);
    });
    const [kept, all] = [explorer.weights, explorer.source.weights()].map((w) => w.whole.total);
    const remark = `Shares are of these stacks, which are ${formatShare(kept, all)} of all`;
    this.element.hidden = !chips.length;
    fill(this.element, ...chips, kept < all * (1 - 1e-9) && el("span", "more", remark));
  }
}
