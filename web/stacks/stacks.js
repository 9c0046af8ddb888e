/*
 * Every stack as one tree, and the sums over it. Nodes are numbered depth first, so those below a
 * node are the ones up to its `end`, and each sum is one pass over an array.
 */
import { getOrAdd } from "../base/util.js";

/**
 * Two quantities are carried side by side: the weight, which decides widths and order, and another.
 * They are period and samples, say, or after and before.
 * @typedef {{self: number, total: number, selfOther: number, totalOther: number}} Cost
 *
 * A caller's is part of the cost of another function, which it led to.
 * @typedef {Cost & {func: number, partOf?: number}} FunctionCost
 */

/** @param {number} func */
export function noCost(func) {
  return { func, self: 0, total: 0, selfOther: 0, totalOther: 0 };
}

/** @type {(a: FunctionCost, b: FunctionCost) => number} */
export const heaviestFirst = (a, b) =>
  b.total - a.total || b.totalOther - a.totalOther || a.func - b.func;

export class Stacks {
  /**
   * @param {import("./functions.js").Functions} functions
   * @param {ArrayLike<number>} parents A parent precedes its children, and node 0 is the root.
   * @param {ArrayLike<number>} funcs
   */
  constructor(functions, parents, funcs) {
    const count = parents.length;
    const sizes = new Int32Array(count).fill(1);
    for (let i = count - 1; i > 0; i--) sizes[parents[i]] += sizes[i];

    this.functions = functions;
    this.count = count;
    this.parent = new Int32Array(count);
    this.func = new Int32Array(count);
    this.end = new Int32Array(count).fill(1);
    /** From the numbers that were given to those used here. */
    this.renumbered = new Int32Array(count);
    // Until a node has all its children, its end is where the next one goes.
    for (let i = 1; i < count; i++) {
      /** @type {number} */
      const parent = this.renumbered[parents[i]];
      const node = (this.renumbered[i] = this.end[parent]);
      this.end[parent] += sizes[i];
      this.end[node] = node + 1;
      this.parent[node] = parent;
      this.func[node] = funcs[i];
    }
  }

  /**
   * Flags the stacks that hold a wanted function.
   * @param {(func: number) => unknown} isWanted
   */
  holding(isWanted) {
    const flags = new Uint8Array(this.count);
    for (let node = 1; node < this.count; node++) {
      if (!isWanted(this.func[node])) continue;
      flags.fill(1, node, this.end[node]);
      node = this.end[node] - 1;
    }
    return flags;
  }

  /** Whether a function is on some stack twice. @param {number} func */
  recurs(func) {
    for (let node = 1, end = 0; node < this.count; node++) {
      if (this.func[node] !== func) continue;
      if (node < end) return true;
      end = this.end[node];
    }
    return false;
  }
}

/** A tree that grows into `Stacks`. */
export class StackBuilder {
  parents = [0];
  funcs = [0];
  /** @type {Map<number, number>} */
  #children = new Map();

  /** @param {import("./functions.js").Functions} functions */
  constructor(functions) {
    this.functions = functions;
  }

  /**
   * @param {number} parent
   * @param {number} func
   */
  descend(parent, func) {
    return getOrAdd(this.#children, parent * this.functions.count + func, () => {
      this.parents.push(parent);
      return this.funcs.push(func) - 1;
    });
  }

  finish() {
    return new Stacks(this.functions, this.parents, this.funcs);
  }
}

/** What each stack costs under some filter. */
export class Weights {
  /**
   * @param {Stacks} stacks
   * @param {Float64Array} self By node.
   * @param {Float64Array} selfOther
   * @param {Float64Array[]} [omitted] For both, by function: the stacks that it was pruned from.
   */
  constructor(stacks, self, selfOther, omitted) {
    this.stacks = stacks;
    this.omitted = omitted;
    this.self = self;
    this.selfOther = selfOther;
    this.total = self.slice();
    this.totalOther = selfOther.slice();
    for (let node = stacks.count - 1; node > 0; node--) {
      this.total[stacks.parent[node]] += this.total[node];
      this.totalOther[stacks.parent[node]] += this.totalOther[node];
    }
    this.whole = this.cost(0);
  }

  /** @param {number} node */
  cost(node) {
    return {
      func: this.stacks.func[node],
      self: this.self[node],
      total: this.total[node],
      selfOther: this.selfOther[node],
      totalOther: this.totalOther[node],
    };
  }

  /** @param {number} node */
  isEmpty(node) {
    return !this.total[node] && !this.totalOther[node];
  }

  /** @param {Uint8Array} flags The stacks to keep. */
  only(flags) {
    /** @param {Float64Array} values */
    const kept = (values) => values.map((value, node) => value * flags[node]);
    return new Weights(this.stacks, kept(this.self), kept(this.selfOther));
  }

  /**
   * Adds up nodes by the function that `keyOf` names, or leaves them out for -1. A stack counts
   * once towards a total, however often it recurs.
   * @param {(node: number) => number} keyOf
   * @param {Map<number, FunctionCost>} [costs] What they have to start with.
   */
  #sum(keyOf, costs = new Map()) {
    const countedUntil = new Int32Array(this.stacks.functions.count);
    for (let node = 1; node < this.stacks.count; node++) {
      const func = this.isEmpty(node) ? -1 : keyOf(node);
      if (func < 0) continue;
      const cost = getOrAdd(costs, func, () => noCost(func));
      cost.self += this.self[node];
      cost.selfOther += this.selfOther[node];
      if (node < countedUntil[func]) continue;
      countedUntil[func] = this.stacks.end[node];
      cost.total += this.total[node];
      cost.totalOther += this.totalOther[node];
    }
    return [...costs.values()].sort(heaviestFirst);
  }

  byFunction() {
    const [totals = [], others = []] = this.omitted ?? [];
    /** @type {Map<number, FunctionCost>} */
    const costs = new Map();
    totals.forEach((total, func) => {
      const totalOther = others[func];
      if (total || totalOther) costs.set(func, { ...noCost(func), total, totalOther });
    });
    return this.#sum((node) => this.stacks.func[node], costs);
  }

  /** Of the stacks that hold a function. @param {number} func */
  totalOf(func) {
    let total = 0;
    for (let node = 0; node < this.stacks.count; node++) {
      if (this.stacks.func[node] !== func) continue;
      total += this.total[node];
      node = this.stacks.end[node] - 1;
    }
    return total;
  }

  /** @param {number} callee */
  callers(callee) {
    const { func, parent } = this.stacks;
    const costs = this.#sum((node) =>
      func[node] === callee && parent[node] ? func[parent[node]] : -1,
    );
    return costs.map((cost) => ({ ...cost, partOf: callee }));
  }

  /** @param {number} caller */
  callees(caller) {
    const { func, parent } = this.stacks;
    return this.#sum((node) => (func[parent[node]] === caller ? func[node] : -1));
  }
}
