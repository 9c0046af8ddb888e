/*
 * How much of each frame was spent off the CPU. The made-up frames that say so are at the very end
 * of the stacks, where a flame graph has often run out of view.
 */
import { Kind } from "../base/palette.js";
import { getOrAdd } from "../base/util.js";

/**
 * @typedef {import("./call_tree.js").CallNode} CallNode
 * @typedef {import("./stacks.js").Weights} Weights
 * @typedef {{kind: number, weights: Weights}} WaitingStacks
 * @typedef {{kind: number, weight: number}} Wait
 */

export const WAITING_KINDS = [Kind.BLOCKED, Kind.PREEMPTED];

/**
 * For each kind of waiting that the page has, the stacks that end in it.
 * @param {Weights} weights
 * @returns {WaitingStacks[]}
 */
export function waitingStacks(weights) {
  const { stacks } = weights;
  const { kinds } = stacks.functions;
  return WAITING_KINDS.filter((kind) => kinds.includes(kind)).map((kind) => ({
    kind,
    weights: weights.only(stacks.holding((func) => kinds[func] === kind)),
  }));
}

/**
 * Yields a function from a node of a tree that `makeTree` made to its waits.
 * @param {WaitingStacks[]} waiting
 * @param {(weights: Weights) => CallNode} makeTree
 * @returns {(node: CallNode) => Wait[]}
 */
export function waitingIn(waiting, makeTree) {
  const parts = waiting.map(({ kind, weights }) => {
    const root = makeTree(weights);
    /** @type {Map<CallNode, CallNode | null>} */
    const twins = new Map();
    /** @type {(node: CallNode) => CallNode | null} */
    const twinOf = (node) =>
      getOrAdd(twins, node, () => {
        if (!node.parent) return root;
        return twinOf(node.parent)?.children.find(({ func }) => func === node.func) ?? null;
      });
    return { kind, twinOf };
  });
  return (node) =>
    parts.map(({ kind, twinOf }) => ({ kind, weight: twinOf(node)?.cost.total ?? 0 }));
}
