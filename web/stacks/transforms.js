/*
 * Transforms rewrite the stacks, one after another. Each stack keeps its cost, so all totals stay
 * as they were, except that a focus leaves out the stacks that lack its function.
 */
import { StackBuilder, Weights } from "./stacks.js";

/**
 * @typedef {import("./functions.js").Functions} Functions
 * @typedef {import("./stacks.js").Stacks} Stacks
 * @typedef {{letter: string, func: number}} Transform The letter is its key, and its name in the URL.
 */

export const LEFT_OUT = -1;

/**
 * Yields a function that is given each old node in turn, and the new node of its caller. That gives
 * the new node that its callees go below, or LEFT_OUT.
 * @typedef {(old: Stacks, tree: StackBuilder, func: number) => (node: number, above: number) => number} Rule
 */

/** @type {Rule} */
const focus = (old, tree, func) => {
  let end = 0;
  return (node, above) => {
    if (node < end) return tree.descend(above, old.func[node]);
    if (old.func[node] !== func) return LEFT_OUT;
    end = old.end[node];
    return tree.descend(0, func);
  };
};

/** @type {Rule} */
const merge = (old, tree, func) => (node, above) =>
  old.func[node] === func ? above : tree.descend(above, old.func[node]);

/** @type {Rule} */
const collapseLibrary = (old, tree, library) => (node, above) => {
  if (old.functions.libraryOf[old.func[node]] !== library)
    return tree.descend(above, old.func[node]);
  return tree.funcs[above] === library ? above : tree.descend(above, library);
};

/** A call that is within another to the same function, however far, becomes part of that. @type {Rule} */
const collapseRecursion = (old, tree, func) => {
  let [outermost, end] = [0, 0];
  return (node, above) => {
    if (old.func[node] !== func) return tree.descend(above, old.func[node]);
    if (node >= end) [outermost, end] = [tree.descend(above, func), old.end[node]];
    return outermost;
  };
};

/** @type {Record<string, Rule>} */
const RULES = { f: focus, m: merge, l: collapseLibrary, r: collapseRecursion };

/**
 * Reads such as "f12.m7", and skips what makes no sense.
 * @param {string} text
 * @param {Functions} functions
 * @returns {Transform[]}
 */
export function parseTransforms(text, functions) {
  return text
    .split(".")
    .filter((word) => Object.hasOwn(RULES, word.replace(/\d+$/, "")))
    .map((word) => ({ letter: word[0], func: Number(word.slice(1)) }))
    .filter(({ func }) => func > 0 && func < functions.count);
}

/** @param {Transform[]} transforms */
export function spellTransforms(transforms) {
  return transforms.map(({ letter, func }) => `${letter}${func}`).join(".");
}

export class Transformed {
  /**
   * @param {Stacks} original
   * @param {Transform[]} transforms
   */
  constructor(original, transforms) {
    this.original = original;
    this.stacks = original;
    /** For each original node, the one that has its cost now, or LEFT_OUT. */
    this.nodeOf = original.parent.map((_, node) => node);
    /** Flags the original nodes that have become part of a caller's frame. */
    this.absorbed = new Uint8Array(original.count);
    for (const transform of transforms) this.#apply(transform);
  }

  /** @param {Transform} transform */
  #apply({ letter, func }) {
    const old = this.stacks;
    const tree = new StackBuilder(old.functions);
    const place = RULES[letter](old, tree, func);
    const [below, own] = [new Int32Array(old.count), new Int32Array(old.count)];
    const absorbed = new Uint8Array(old.count);
    if (letter === "f") own[0] = LEFT_OUT;
    for (let node = 1; node < old.count; node++) {
      const above = below[old.parent[node]];
      own[node] = below[node] = place(node, above);
      if (own[node] === LEFT_OUT) continue;
      // With no caller to take its own cost, a function keeps that, or no table would list it.
      if (own[node] === above && !old.functions.isCode(tree.funcs[above]))
        own[node] = tree.descend(above, old.func[node]);
      // A frame's callers were all made before it.
      absorbed[node] = Number(own[node] <= above);
    }

    this.stacks = tree.finish();
    this.nodeOf = this.nodeOf.map((node, original) => {
      if (node === LEFT_OUT || own[node] === LEFT_OUT) return LEFT_OUT;
      this.absorbed[original] |= absorbed[node];
      return this.stacks.renumbered[own[node]];
    });
  }

  /**
   * @param {Weights} weights Of the original stacks.
   * @param {boolean} [otherCountsCalls] A caller does not gain calls by absorbing a frame.
   */
  weigh(weights, otherCountsCalls) {
    if (this.stacks === this.original) return weights;
    const [self, other] = [0, 1].map(() => new Float64Array(this.stacks.count));
    this.nodeOf.forEach((node, original) => {
      if (node === LEFT_OUT) return;
      self[node] += weights.self[original];
      if (!otherCountsCalls || !this.absorbed[original]) other[node] += weights.selfOther[original];
    });
    return new Weights(this.stacks, self, other);
  }

  /**
   * Flags the original stacks that are kept and now hold a wanted function.
   * @param {(func: number) => unknown} isWanted
   */
  holding(isWanted) {
    const flags = this.stacks.holding(isWanted);
    return new Uint8Array(this.nodeOf.map((node) => (node === LEFT_OUT ? 0 : flags[node])));
  }
}
