/* The flame graph, with the root at the top. */
import { beginDrawing, drawName, onResize } from "../base/canvas.js";
import { bindKeys, el, pointIn } from "../base/dom.js";
import { palette } from "../base/palette.js";
import { bindTooltip } from "../base/tooltip.js";
import { clamp, memo } from "../base/util.js";
import { toggle } from "../shell/controls.js";
import { bottomUpTree, topDownTree } from "./call_tree.js";
import { waitingIn } from "./waiting.js";

/**
 * @typedef {import("./call_tree.js").CallNode} CallNode
 * @typedef {import("./stacks.js").Weights} Weights
 * @typedef {import("../base/state.js").Range} Range
 */

const LEVEL_PX = 20;
const WAITING_PX = 3;
const NARROWEST_PX = 0.5;
const CALLERS_IN_VIEW = 3;
const ZOOM_MS = 160;
/** A frame with this much of what is in view is part of the trunk, which tells little. */
const TRUNK_SHARE = 0.8;

export class FlameView {
  id = "flame";
  title = "Flame graph";
  hint = "Click to zoom, Esc to go back; a right click transforms";
  /** @type {[string, string][]} */
  keys = [
    ["Arrows", "Move to a neighbour, a parent or a child"],
    ["Enter", "Zoom to the frame"],
    ["i", "Invert: start from the functions that the samples fell in"],
    ["s, double click", "Open the source and assembly"],
  ];

  #canvas = el("canvas");
  #extent = el("div", "", this.#canvas);
  #spoken = el("div", { className: "spoken", ariaLive: "polite" });
  #tree = memo((/** @type {Weights} */ weights, /** @type {boolean} */ inverted) => {
    const makeTree = inverted ? bottomUpTree : topDownTree;
    return { root: makeTree(weights), waiting: waitingIn(this.explorer.waiting, makeTree) };
  });
  /** @type {CallNode[][]} The frames that were last drawn, by depth. */
  #levels = [];
  /** @type {Range} The weights at the left and right edges. */
  #window = { from: 0, to: 1 };
  /** @type {CallNode | undefined} */
  #drawnRoot;
  #cursorPath = "";
  #animation = 0;

  /** @param {import("./explorer.js").Explorer} explorer */
  constructor(explorer) {
    this.explorer = explorer;
    const { state } = explorer;
    const invert = toggle(state, "inverted", "Invert", "Start from the leaves (i)", { zoom: "" });
    this.tools = [invert];
    const properties = { className: "canvas-view flame", tabIndex: 0, role: "application" };
    this.element = el("div", { ...properties, ariaLabel: this.title }, this.#extent, this.#spoken);
    this.element.onscroll = () => this.#draw();
    onResize(this.element, () => this.#draw());

    bindTooltip(this.#canvas, (event) => {
      const node = this.#frameAt(event);
      this.#canvas.style.cursor = node ? "pointer" : "";
      return node && this.#describe(node);
    });
    this.#canvas.onclick = (event) => {
      const node = this.#frameAt(event);
      if (event.detail === 2) explorer.openSource(this.#cursor.func);
      else if (node) this.#zoomTo(node);
    };
    bindKeys(this.element, {
      ArrowLeft: () => this.#moveAlong(-1),
      ArrowRight: () => this.#moveAlong(1),
      ArrowUp: () => this.#moveTo(this.#cursor.parent),
      ArrowDown: () => this.#moveTo(this.#cursor.children[0]),
      Enter: () => this.#zoomTo(this.#cursor),
      i: () => invert.element.click(),
    });
  }

  get #current() {
    return this.#tree(this.explorer.weights, Boolean(this.explorer.state.get("inverted")));
  }

  get #root() {
    return this.#current.root;
  }

  /** @param {CallNode} node */
  #describe(node) {
    return this.explorer.describe(node.cost, this.#current.waiting(node));
  }

  get #zoomed() {
    let node = this.#root.find(this.explorer.state.get("zoom"));
    while (node.parent && !node.cost.total) node = node.parent;
    return node;
  }

  get #cursor() {
    const node = this.#root.find(this.#cursorPath);
    return node.func === this.explorer.selected ? node : this.#zoomed;
  }

  /** @param {CallNode} node */
  #zoomTo(node) {
    this.#cursorPath = node.path;
    this.explorer.state.set({ zoom: node.path, function: node.func || "" });
  }

  /** @param {CallNode | undefined} node */
  #moveTo(node) {
    if (!node) return;
    const top = node.depth * LEVEL_PX;
    const { scrollTop, clientHeight } = this.element;
    this.element.scrollTop = clamp(scrollTop, top + 2 * LEVEL_PX - clientHeight, top);
    this.#cursorPath = node.path;
    this.#spoken.replaceChildren(...this.#describe(node));
    this.explorer.state.adjust({ function: node.func || "" });
    this.#draw();
  }

  /** @param {number} step */
  #moveAlong(step) {
    const level = this.#levels[this.#cursor.depth] ?? [];
    this.#moveTo(level[level.indexOf(this.#cursor) + step]);
  }

  /** @param {MouseEvent} event */
  functionAt(event) {
    return this.#frameAt(event)?.func;
  }

  /** @param {MouseEvent} event */
  #frameAt(event) {
    const { x, y } = pointIn(this.#extent, event);
    const { from, to } = this.#window;
    const weight = from + (x / this.element.clientWidth) * (to - from);
    const level = this.#levels[Math.floor(y / LEVEL_PX)];
    return level?.find(({ start, cost }) => start <= weight && weight < start + cost.total);
  }

  render() {
    const { start, cost } = this.#zoomed;
    const source = this.#window;
    const target = { from: start, to: start + (cost.total || 1) };
    const glides =
      this.#root === this.#drawnRoot &&
      (source.from !== target.from || source.to !== target.to) &&
      !matchMedia("(prefers-reduced-motion)").matches;
    const began = performance.now();
    const step = () => {
      const left = glides ? Math.max(0, 1 - (performance.now() - began) / ZOOM_MS) ** 3 : 0;
      this.#window = {
        from: target.from + (source.from - target.from) * left,
        to: target.to + (source.to - target.to) * left,
      };
      this.#draw();
      if (left) this.#animation = requestAnimationFrame(step);
    };
    cancelAnimationFrame(this.#animation);
    this.#drawnRoot = this.#root;
    step();
    const { state } = this.explorer;
    this.#scrollToStart(state.get("inverted"), state.get("transforms"));
    this.#scrollToZoomed(state.get("zoom"));
  }

  /** Each new shape of tree starts at the zoomed frame, or else at the end of the trunk. */
  #scrollToStart = memo((/** @type {string} */ _inverted, /** @type {string} */ _transforms) => {
    let start = this.#zoomed;
    const least = start.parent ? Infinity : TRUNK_SHARE * start.cost.total;
    while (start.children[0]?.cost.total > least) start = start.children[0];
    const isLow = start.depth * LEVEL_PX > 0.7 * this.element.clientHeight;
    this.#scrollTo(isLow ? start : this.#root);
  });

  /** Back may zoom to a frame that is out of view. */
  #scrollToZoomed = memo((/** @type {string} */ _path) => {
    const top = this.#zoomed.depth * LEVEL_PX - this.element.scrollTop;
    const inView = top > -LEVEL_PX && top < this.element.clientHeight - LEVEL_PX / 2;
    if (this.#zoomed.parent && !inView) this.#scrollTo(this.#zoomed);
  });

  /** @param {CallNode} node */
  #scrollTo({ depth }) {
    this.element.scrollTop = (depth - CALLERS_IN_VIEW) * LEVEL_PX;
    this.#draw();
  }

  /** @param {number} scale Pixels for each unit of weight. */
  #layOut(scale) {
    const { from, to } = this.#window;
    /** @param {CallNode} node */
    const shows = ({ start, cost }) =>
      cost.total * scale >= NARROWEST_PX && start < to && start + cost.total > from;
    this.#levels = [];
    let level = [this.#root].filter(shows);
    for (; level.length; level = level.flatMap((node) => node.children.filter(shows)))
      this.#levels.push(level);
    this.#extent.style.height = `${(this.#levels.length + 1) * LEVEL_PX}px`;
  }

  #draw() {
    const { from, to } = this.#window;
    this.#layOut(this.element.clientWidth / (to - from));

    const { clientWidth: width, clientHeight: height, scrollTop } = this.element;
    const { functions, matches, measure, selected } = this.explorer;
    const context = beginDrawing(this.#canvas, width, height);
    const colours = palette();
    const { waiting } = this.#current;
    const [zoomed, cursor] = [this.#zoomed, this.#cursor];
    /** @param {number} weight */
    const xOf = (weight) => clamp(((weight - from) * width) / (to - from), 0, width);

    const first = Math.floor(scrollTop / LEVEL_PX);
    for (const node of this.#levels.slice(first, first + height / LEVEL_PX + 2).flat()) {
      const left = xOf(node.start);
      const room = xOf(node.start + node.cost.total) - left;
      const size = room > 3 ? room - 1 : room;
      const top = node.depth * LEVEL_PX - scrollTop;
      const dimmed = matches && !matches[node.func];
      context.globalAlpha = node.depth < zoomed.depth ? 0.55 : 1;
      context.fillStyle = dimmed
        ? colours.faint
        : (measure.colour?.(node.cost) ?? functions.colour(node.func));
      context.fillRect(left, top, size, LEVEL_PX - 1);
      let edge = left;
      for (const { kind, weight } of dimmed || measure.colour ? [] : waiting(node)) {
        const length = (size * weight) / node.cost.total;
        context.fillStyle = colours.solid[kind];
        context.fillRect(edge, top + LEVEL_PX - 1 - WAITING_PX, length, WAITING_PX);
        edge += length;
      }
      const ink = dimmed ? colours.muted : colours.text;
      drawName(context, functions.names[node.func], left, top + LEVEL_PX / 2, size, ink);
      if (node.func !== selected) continue;
      context.strokeStyle = colours.text;
      context.lineWidth = node === cursor ? 2 : 1;
      context.strokeRect(left + 0.5, top + 0.5, Math.max(0, size - 1), LEVEL_PX - 2);
    }
    context.fillStyle = colours.muted;
    if (!this.#levels.length) context.fillText("Nothing passes the filters.", 16, 24);
  }
}
