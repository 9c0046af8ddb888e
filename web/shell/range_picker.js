/* A strip, such as one that spans the whole recording, on which a range of the state is shown and dragged out. */
import { bindDrag, bindKeys, el, pointIn } from "../base/dom.js";
import { parseRange } from "../base/state.js";
import { clamp } from "../base/util.js";

const GRIP_PX = 5;

export class RangePicker {
  #selection = el("div", "selection");

  /**
   * @param {import("../base/state.js").State} state
   * @param {number} end The position at the right edge.
   * @param {HTMLElement[]} content
   * @param {{key?: string, label?: string, click?: (down: PointerEvent) => boolean}} [options] A
   * click clears the range, unless `click` says that it has dealt with it.
   */
  constructor(state, end, content, { key = "range", label = "Time range", click } = {}) {
    this.state = state;
    this.key = key;
    this.end = end;
    const ariaLabel = `${label}. Arrows move it, and plus and minus resize it.`;
    const properties = { className: "plot", tabIndex: 0, role: "application", ariaLabel };
    this.element = el("div", properties, ...content, this.#selection);

    bindDrag(
      this.element,
      (down) => this.#startDrag(down),
      (down) => click?.(down) || state.set({ [key]: "" }),
    );
    this.element.onpointermove = (event) => {
      this.element.style.cursor = this.#anchorFor(event) === undefined ? "" : "ew-resize";
    };
    bindKeys(this.element, {
      ArrowLeft: () => this.#nudge(-0.25, -0.25),
      ArrowRight: () => this.#nudge(0.25, 0.25),
      "+": () => this.#nudge(0.25, -0.25),
      "-": () => this.#nudge(-0.5, 0.5),
    });
  }

  get #range() {
    return parseRange(this.state.get(this.key), this.end);
  }

  /** @param {MouseEvent} event */
  positionAt(event) {
    const fraction = clamp(pointIn(this.element, event).x / this.element.clientWidth, 0, 1);
    return Math.round(fraction * this.end);
  }

  /**
   * If the pointer is on one edge of the range, the other edge.
   * @param {MouseEvent} event
   */
  #anchorFor(event) {
    const range = this.#range;
    const grip = (GRIP_PX * this.end) / this.element.clientWidth;
    /** @param {number} edge */
    const isNear = (edge) => Math.abs(edge - this.positionAt(event)) < grip;
    if (range && isNear(range.from)) return range.to;
    return range && isNear(range.to) ? range.from : undefined;
  }

  /** @param {PointerEvent} down */
  #startDrag(down) {
    const anchor = this.#anchorFor(down) ?? this.positionAt(down);
    return (/** @type {PointerEvent} */ move) => {
      const range = [anchor, this.positionAt(move)].sort((a, b) => a - b).join("-");
      this.state.set({ [this.key]: range }, down);
    };
  }

  /**
   * Moves the range's edges by fractions of its length.
   * @param {number} left
   * @param {number} right
   */
  #nudge(left, right) {
    const { from, to } = this.#range ?? { from: 0, to: this.end };
    const length = clamp(Math.round((to - from) * (1 + right - left)), 1, this.end);
    // However short the range is, an arrow moves it.
    const shift = Math.round((to - from) * left) || (left === right ? Math.sign(left) : 0);
    const start = clamp(from + shift, 0, this.end - length);
    this.state.set({ [this.key]: length < this.end ? `${start}-${start + length}` : "" }, this);
  }

  render() {
    const range = this.#range;
    this.#selection.hidden = !range;
    if (!range) return;
    this.#selection.style.left = `${(100 * range.from) / this.end}%`;
    this.#selection.style.width = `${(100 * (range.to - range.from)) / this.end}%`;
  }
}
