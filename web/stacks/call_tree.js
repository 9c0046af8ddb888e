/* Top-down and bottom-up trees, whose nodes are made only when a view gets to them. */
import { getOrAdd } from "../base/util.js";
import { heaviestFirst, noCost } from "./stacks.js";

/**
 * @typedef {import("./stacks.js").Weights} Weights
 * @typedef {import("./stacks.js").FunctionCost} FunctionCost
 * @typedef {{cost: FunctionCost, expand: () => Seed[]}} Seed
 */

export class CallNode {
  /** @type {CallNode[] | undefined} */
  #children;
  /** @type {(() => Seed[]) | undefined} */
  #expand;

  /**
   * @param {Seed} seed
   * @param {CallNode} [parent]
   * @param {number} [start] Where it begins in a flame graph, as a weight.
   */
  constructor({ cost, expand }, parent, start = 0) {
    this.cost = cost;
    this.func = cost.func;
    this.parent = parent;
    this.start = start;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.#expand = expand;
  }

  /** Heaviest first. @returns {CallNode[]} */
  get children() {
    if (!this.#children) {
      const seeds = (this.#expand?.() ?? []).sort((a, b) => heaviestFirst(a.cost, b.cost));
      let end = this.start;
      this.#expand = undefined;
      this.#children = seeds.map((seed) => {
        end += seed.cost.total;
        return new CallNode(seed, this, end - seed.cost.total);
      });
    }
    return this.#children;
  }

  /** Names the node in the URL, and in the trees of other filters. */
  get path() {
    const funcs = [];
    for (let node = /** @type {CallNode} */ (this); node.parent; node = node.parent)
      funcs.push(node.func);
    return funcs.reverse().join(".");
  }

  /**
   * Follows a path as far as it goes in this tree.
   * @param {string} path
   */
  find(path) {
    let node = /** @type {CallNode} */ (this);
    for (const func of path ? path.split(".").map(Number) : []) {
      const child = node.children.find((each) => each.func === func);
      if (!child) break;
      node = child;
    }
    return node;
  }
}

/** @param {Weights} weights */
export function topDownTree(weights) {
  const { end } = weights.stacks;
  /** @type {(node: number) => Seed} */
  const seed = (node) => ({
    cost: weights.cost(node),
    expand() {
      const seeds = [];
      for (let child = node + 1; child < end[node]; child = end[child])
        if (!weights.isEmpty(child)) seeds.push(seed(child));
      return seeds;
    },
  });
  return new CallNode(seed(0));
}

/**
 * Below the root are the functions that the samples fell in, and below each its callers.
 * @param {Weights} weights
 */
export function bottomUpTree(weights) {
  const { stacks, self, selfOther } = weights;

  /**
   * @param {number[]} leaves The stacks.
   * @param {number[]} places For each, the node that it has been followed up to.
   * @returns {Seed[]}
   */
  function group(leaves, places) {
    /** @type {Map<number, {cost: FunctionCost, leaves: number[], callers: number[]}>} */
    const groups = new Map();
    places.forEach((node, i) => {
      if (!node) return;
      const func = stacks.func[node];
      const each = getOrAdd(groups, func, () => ({ cost: noCost(func), leaves: [], callers: [] }));
      each.cost.total += self[leaves[i]];
      each.cost.totalOther += selfOther[leaves[i]];
      each.leaves.push(leaves[i]);
      each.callers.push(stacks.parent[node]);
    });
    return [...groups.values()].map((each) => {
      const { cost } = each;
      if (leaves === places) Object.assign(cost, { self: cost.total, selfOther: cost.totalOther });
      cost.partOf = stacks.func[each.leaves[0]];
      return { cost, expand: () => group(each.leaves, each.callers) };
    });
  }

  /** @type {number[]} */
  const sampled = [];
  for (let node = 1; node < stacks.count; node++)
    if (self[node] || selfOther[node]) sampled.push(node);
  return new CallNode({ cost: weights.whole, expand: () => group(sampled, sampled) });
}

/**
 * The path to the heaviest place where a wanted function is called, in the top-down tree.
 * @param {Weights} weights
 * @param {(func: number) => unknown} isWanted
 */
export function heaviestPath(weights, isWanted) {
  const { func, parent, count } = weights.stacks;
  let best = 0;
  for (let node = 1; node < count; node++)
    if (isWanted(func[node]) && weights.total[node] > (best && weights.total[best])) best = node;
  const funcs = [];
  for (; best; best = parent[best]) funcs.push(func[best]);
  return funcs.reverse().join(".");
}
