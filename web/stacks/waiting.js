/*
 * How much of each frame was spent off the CPU. The made-up frames that say so are at the very end
 * of the stacks, where a flame graph has often run out of view.
 */
import { KIND_LABELS, Kind } from "../base/palette.js";
import { getOrAdd } from "../base/util.js";

/**
 * @typedef {import("./call_tree.js").CallNode} CallNode
 * @typedef {import("./stacks.js").Weights} Weights
 */

export const WAITING_KINDS = [Kind.BLOCKED, Kind.PREEMPTED];

/**
 * Yields a function from a node of `makeTree(weights)` to its kinds of waiting, with their weights.
 * @param {Weights} weights
 * @param {(weights: Weights) => CallNode} makeTree
 */
export function waitingIn(weights, makeTree) {
  const { stacks } = weights;
  const { kinds } = stacks.functions;
  const parts = WAITING_KINDS.filter((kind) => kinds.includes(kind)).map((kind) => {
    const root = makeTree(weights.only(stacks.holding((func) => kinds[func] === kind)));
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
  return (/** @type {CallNode} */ node) =>
    parts
      .map(({ kind, twinOf }) => ({
        kind,
        label: KIND_LABELS[kind],
        weight: twinOf(node)?.cost.total ?? 0,
      }))
      .filter(({ weight }) => weight);
}
