/* A pane that the user can resize and hide. Its flex box may have either direction. */
import { bindDrag, bindKeys, el } from "./dom.js";
import { clamp } from "./util.js";

/** In percent of the flex box. */
const [SMALLEST, LARGEST, KEY_STEP] = [3, 90, 3];

export class Pane {
  /**
   * @param {import("./state.js").State} state
   * @param {string} name
   * @param {HTMLElement} element
   * @param {import("./dom.js").Child} [label] Of the button that hides and shows it.
   */
  constructor(state, name, element, label = name) {
    const noun = name.toLowerCase();
    this.state = state;
    this.element = element;
    this.sizeKey = `pane-${noun}`;
    this.hiddenKey = `pane-${noun}-hidden`;
    const onclick = () => this.setHidden(!this.hidden);
    const title = `Hide or show the ${noun}`;
    this.toggle = el("button", { className: "pane-toggle", title, onclick }, label);
    /** Goes next to the pane. */
    this.splitter = el("div", {
      className: "splitter",
      role: "separator",
      tabIndex: 0,
      title: `Drag to resize the ${noun}; a double click resets it`,
      ondblclick: () => state.adjust({ [this.sizeKey]: "" }),
    });

    bindDrag(
      this.splitter,
      (down) => {
        const { size, percentPerPx, axis } = this.#geometry();
        return (move) => this.#resize(size + (move[axis] - down[axis]) * percentPerPx);
      },
      () => {},
    );
    /** @param {number} sign */
    const nudge = (sign) => () => {
      const { size, percentPerPx } = this.#geometry();
      this.#resize(size + sign * Math.sign(percentPerPx) * KEY_STEP);
    };
    const [back, on] = [nudge(-1), nudge(1)];
    bindKeys(this.splitter, { ArrowLeft: back, ArrowUp: back, ArrowRight: on, ArrowDown: on });
  }

  get hidden() {
    return Boolean(this.state.get(this.hiddenKey));
  }

  /** @param {boolean} hidden */
  setHidden(hidden) {
    this.state.adjust({ [this.hiddenKey]: hidden ? 1 : "" });
  }

  /** Its size, and by how much that grows as the splitter moves right or down. */
  #geometry() {
    const box = /** @type {HTMLElement} */ (this.element.parentElement);
    const isRow = getComputedStyle(box).flexDirection === "row";
    const [own, whole] = [this.element, box].map((each) =>
      isRow ? each.offsetWidth : each.offsetHeight,
    );
    const sign = this.element.nextElementSibling === this.splitter ? 1 : -1;
    const axis = /** @type {"x" | "y"} */ (isRow ? "x" : "y");
    return { size: (100 * own) / whole, percentPerPx: (100 * sign) / whole, axis };
  }

  /** @param {number} percent */
  #resize(percent) {
    this.state.adjust({ [this.sizeKey]: clamp(percent, SMALLEST, LARGEST).toFixed(1) });
  }

  /**
   * @param {boolean} [shown]
   * @param {boolean} [resizable]
   */
  render(shown = !this.hidden, resizable = true) {
    const size = resizable && Number(this.state.get(this.sizeKey));
    this.element.hidden = !shown;
    this.splitter.hidden = !shown || !resizable;
    this.toggle.ariaPressed = `${shown}`;
    this.element.style.flex = size ? `0 1 ${clamp(size, SMALLEST, LARGEST)}%` : "";
    this.element.classList.toggle("sized", Boolean(size));
  }
}
