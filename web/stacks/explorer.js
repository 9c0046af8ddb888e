/* What the views of stacks share: the current weights, the search and the selected function. */
import { el, factList } from "../base/dom.js";
import { formatCounted, formatShare } from "../base/format.js";
import { KIND_LABELS } from "../base/palette.js";
import { cell } from "../base/table.js";
import { memo } from "../base/util.js";
import { noCost } from "./stacks.js";
import { Transformed, parseTransforms } from "./transforms.js";
import { waitingStacks } from "./waiting.js";

/**
 * @typedef {import("./stacks.js").Weights} Weights
 * @typedef {import("./stacks.js").FunctionCost} FunctionCost
 * @typedef {import("./waiting.js").Wait} Wait
 *
 * @typedef {object} StackSource Each function gives the same object until its result changes.
 * @property {import("./functions.js").Functions} functions
 * @property {() => Weights} weights
 * @property {() => import("./measure.js").Measure} measure
 * @property {boolean} [hasSource]
 * @property {boolean} [isPruned] Rare stacks lack some of their callers.
 * @property {boolean} [otherCountsCalls]
 * @property {() => boolean} [isWallClock] All time that is not waiting is running.
 */

const [FIGURE_PX, NAME_PX, LIBRARY_PX] = [96, 240, 130];

export class Explorer {
  #transform = memo(
    (/** @type {Weights["stacks"]} */ stacks, /** @type {string} */ text) =>
      new Transformed(stacks, parseTransforms(text, this.functions)),
  );
  #weigh = memo((/** @type {Weights} */ weights, /** @type {Transformed} */ transformed) =>
    transformed.weigh(weights, this.source.otherCountsCalls),
  );
  /** Waits are told apart first, since a transform may merge the frames that mark them. */
  #waiting = memo((/** @type {Weights} */ original, /** @type {Transformed} */ transformed) =>
    waitingStacks(original).map(({ kind, weights }) => ({
      kind,
      weights: transformed.weigh(weights),
    })),
  );
  #byFunction = memo((/** @type {Weights} */ weights) => weights.byFunction());
  #found = memo((/** @type {Weights} */ weights, /** @type {Uint8Array} */ matches) =>
    weights.only(weights.stacks.holding((func) => matches[func])),
  );

  /**
   * @param {import("../base/state.js").State} state
   * @param {StackSource} source
   */
  constructor(state, source) {
    this.state = state;
    this.source = source;
    this.functions = source.functions;
  }

  get transforms() {
    return parseTransforms(this.state.get("transforms"), this.functions);
  }

  get transformed() {
    return this.#transform(this.source.weights().stacks, this.state.get("transforms"));
  }

  get weights() {
    return this.#weigh(this.source.weights(), this.transformed);
  }

  get waiting() {
    return this.#waiting(this.source.weights(), this.transformed);
  }

  get measure() {
    return this.source.measure();
  }

  /** -1 for none. */
  get selected() {
    return this.state.index("function", this.functions.count) || -1;
  }

  get matches() {
    return this.functions.matching(this.state.get("search"));
  }

  /** The weights of the stacks that hold a match. */
  get found() {
    return this.matches ? this.#found(this.weights, this.matches) : this.weights;
  }

  get costs() {
    return this.#byFunction(this.weights);
  }

  /** @param {number} func */
  costOf(func) {
    return this.costs.find((cost) => cost.func === func) ?? noCost(func);
  }

  /** Those of the stacks that hold a function, which for function 0 is all. @param {number} func */
  waitsOf(func) {
    return this.waiting.map(({ kind, weights }) => ({ kind, weight: weights.totalOf(func) }));
  }

  /** @param {number} func */
  hasSource(func) {
    const { functions, source } = this;
    return Boolean(source.hasSource) && functions.isCode(func) && !functions.isLibrary(func);
  }

  /** @param {number} func */
  openSource(func) {
    if (this.hasSource(func)) this.state.set({ view: "source", function: func });
  }

  describeSearch() {
    const { matches } = this;
    const count = this.costs.filter(({ func }) => matches?.[func]).length;
    const share = formatShare(this.found.whole.total, this.weights.whole.total);
    const bound = this.source.isPruned ? "at least " : "";
    return count ? `${formatCounted(count, "function")}, ${bound}${share}` : "No match";
  }

  /** For the status line. What was pruned is known only for the page as a whole. */
  describePruning() {
    const isInexact = this.source.isPruned && !this.weights.omitted;
    return isInexact ? [el("span", "figure warn", "totals lack rare callers")] : [];
  }

  /**
   * How a total divides into running and waiting.
   * @param {number} total
   * @param {Wait[]} waits
   */
  states(total, waits) {
    const states = waits
      .filter(({ weight }) => weight)
      .map(({ kind, weight }) => ({ label: KIND_LABELS[kind], weight }));
    const running = states.reduce((rest, { weight }) => rest - weight, total);
    return this.source.isWallClock?.()
      ? [{ label: "Running", weight: running }, ...states]
      : states;
  }

  /**
   * @param {FunctionCost} cost
   * @param {Wait[]} [waits] If they are known.
   */
  describe(cost, waits) {
    const facts = this.measure.describe(cost, this.weights.whole);
    for (const { label, weight } of waits ? this.states(cost.total, waits) : [])
      facts.push([
        label,
        `${formatShare(weight, cost.total)} of it · ${this.measure.phrase(weight)}`,
      ]);
    return [...this.functions.heading(cost.func), factList(facts)];
  }

  /** @param {number} func */
  describeFunction(func) {
    const isWhole = !this.weights.omitted?.[0][func];
    return this.describe(this.costOf(func), isWhole ? this.waitsOf(func) : undefined);
  }

  /** @returns {(import("../base/table.js").Heading & {id: string})[]} */
  headings(nameWidth = NAME_PX) {
    return [
      ...this.measure.columns.map(({ id, title, minor, width = FIGURE_PX }) => ({
        id,
        title,
        minor,
        width,
        numeric: true,
      })),
      { id: "name", title: "Function", width: nameWidth, grows: true },
      { id: "library", title: "Library", width: LIBRARY_PX, minor: 2 },
    ];
  }

  /**
   * @param {FunctionCost} cost
   * @param {import("../base/dom.js").Child} [prefix] Goes before the name.
   */
  cells(cost, prefix) {
    const library = this.functions.libraries[cost.func];
    return [
      ...this.measure.columns.map((column) => column.cell(cost, this.weights.whole)),
      cell("function", prefix, ...this.functions.label(cost.func)),
      Object.assign(cell("library", library), { title: library }),
    ];
  }
}
