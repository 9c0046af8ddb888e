/*
 * Which changes are more than noise. src/views/diff decides that, for the total, each function and
 * each stack. Nothing is judged here, so a sum that only the page makes has no verdict.
 */
import { readIndexes } from "../base/payload.js";
import { getOrAdd } from "../base/util.js";

/**
 * @typedef {import("../stacks/stacks.js").Weights} Weights
 * @typedef {{self: Int32Array, total: Int32Array}} VerdictColumns
 */

/** Numbered as in src/views/diff/output/html.c. */
export const Verdict = { NOISE: 0, GREW: 1, SHRANK: 2, NONE: 3 };

/** @param {"function" | "node"} table */
export async function readVerdicts(table) {
  const [self, total] = await Promise.all(
    ["self", "total"].map((part) => readIndexes(`${table}.${part}_verdict`)),
  );
  return { self, total };
}

export class Verdicts {
  /** @type {Map<number, Map<string, number>>} For a function, by its costs before and after. */
  #known = new Map();
  /** @type {Map<number, number[]>} For a function, its nodes as the columns number them. */
  #places = new Map();

  /**
   * @param {Weights} weights The weight is the cost after, and the other the cost before.
   * @param {VerdictColumns} ofFunctions
   * @param {VerdictColumns} ofNodes
   */
  constructor(weights, ofFunctions, ofNodes) {
    const { func, renumbered } = weights.stacks;
    this.weights = weights;
    this.ofFunctions = ofFunctions;
    this.ofNodes = ofNodes;
    this.costs = new Map([weights.whole, ...weights.byFunction()].map((cost) => [cost.func, cost]));
    renumbered.forEach((node, place) => getOrAdd(this.#places, func[node], () => []).push(place));
  }

  /** @param {number} func */
  #gather(func) {
    const { weights, ofFunctions, ofNodes } = this;
    /** @type {Map<string, number>} */
    const known = new Map();
    /** @type {(figures: string, verdict: number) => void} */
    const add = (figures, verdict) =>
      void known.set(figures, (known.get(figures) ?? verdict) === verdict ? verdict : Verdict.NONE);
    for (const place of this.#places.get(func) ?? []) {
      const cost = weights.cost(weights.stacks.renumbered[place]);
      add(`${cost.selfOther} ${cost.self}`, ofNodes.self[place]);
      add(`${cost.totalOther} ${cost.total}`, ofNodes.total[place]);
    }
    const cost = this.costs.get(func);
    if (!cost) return known;
    known.set(`${cost.selfOther} ${cost.self}`, ofFunctions.self[func]);
    return known.set(`${cost.totalOther} ${cost.total}`, ofFunctions.total[func]);
  }

  /**
   * A cost is known by its function and its figures, so it keeps its verdict in an inverted tree,
   * and under any search or transform that leaves it as it was.
   * @param {import("../stacks/stacks.js").FunctionCost} cost
   * @param {number} before
   * @param {number} after
   */
  of({ func, partOf = func }, before, after) {
    const known = getOrAdd(this.#known, partOf, () => this.#gather(partOf));
    return known.get(`${before} ${after}`) ?? (before === after ? Verdict.NOISE : Verdict.NONE);
  }
}
