/* What the views of stacks share: the current weights, the search and the selected function. */
import { factList } from "../base/dom.js";
import { formatCounted, formatShare } from "../base/format.js";
import { cell } from "../base/table.js";
import { memo } from "../base/util.js";
import { COLUMN_WIDTH } from "./measure.js";
import { noCost } from "./stacks.js";

/**
 * @typedef {import("./stacks.js").Weights} Weights
 * @typedef {import("./stacks.js").FunctionCost} FunctionCost
 *
 * @typedef {object} StackSource Each function gives the same object until its result changes.
 * @property {import("./functions.js").Functions} functions
 * @property {() => Weights} weights
 * @property {() => import("./measure.js").Measure} measure
 * @property {boolean} [hasSource]
 */

export class Explorer {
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

  get weights() {
    return this.source.weights();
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

  /** @param {number} func */
  openSource(func) {
    if (this.source.hasSource && this.functions.isCode(func))
      this.state.set({ view: "source", function: func });
  }

  describeSearch() {
    const { matches } = this;
    const count = this.costs.filter(({ func }) => matches?.[func]).length;
    const share = formatShare(this.found.whole.total, this.weights.whole.total);
    return count ? `${formatCounted(count, "function")}, ${share}` : "No match";
  }

  /**
   * @param {FunctionCost} cost
   * @param {[string, string][]} [more]
   */
  describe(cost, more = []) {
    const facts = [...this.measure.describe(cost, this.weights.whole), ...more];
    return [...this.functions.heading(cost.func), factList(facts)];
  }

  /** @returns {(import("../base/table.js").Heading & {id: string})[]} */
  headings() {
    const numeric = true;
    return [
      ...this.measure.columns.map(({ id, title }) => ({ id, title, numeric, width: COLUMN_WIDTH })),
      { id: "name", title: "Function", width: "minmax(240px, 1fr)" },
      { id: "library", title: "Library", width: "130px" },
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
