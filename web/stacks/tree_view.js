/* The top-down and bottom-up trees, as tables that unfold. */
import { bindKeys, el } from "../base/dom.js";
import { Table } from "../base/table.js";
import { memo } from "../base/util.js";
import { bottomUpTree, heaviestPath, topDownTree } from "./call_tree.js";

/** @typedef {import("./call_tree.js").CallNode} CallNode */

const INDENT_PX = 10;
/** Of the column of names: its least width, and what the indents must leave of it. */
const [COLUMN_PX, NAME_PX] = [360, 220];
/** Indents that no row in view needs are taken away, this many levels at a time. */
const SHIFT_LEVELS = 8;
/** Unfolding goes on down while one child has this much of its parent. */
const DOMINANT_SHARE = 0.5;

export class TreeView {
  hint = "Arrows move and unfold; a search keeps the stacks that match";
  /** @type {[string, string][]} */
  keys = [
    ["↑ ↓", "Move"],
    ["← →", "Fold and unfold"],
    ["*", "Unfold the heaviest path"],
    ["s, Enter, double click", "Open the source and assembly"],
  ];

  /** @type {Set<CallNode>} */
  #open = new Set();
  /** @type {CallNode[]} */
  #rows = [];
  /** @type {CallNode | undefined} */
  #cursor;
  #followed = -1;

  /** What was unfolded stays so under a new filter. */
  #tree = memo((/** @type {import("./stacks.js").Weights} */ weights) => {
    const root = this.bottomUp ? bottomUpTree(weights) : topDownTree(weights);
    const { matches } = this.explorer;
    this.#open = new Set([root, ...[...this.#open].map((node) => root.find(node.path))]);
    this.#cursor &&= root.find(this.#cursor.path);
    // Under a new transform, the selected function is somewhere else.
    if (this.#cursor?.func !== this.#followed) this.#followed = -1;
    if (this.bottomUp) return root;
    if (matches) this.#reveal(root.find(heaviestPath(weights, (func) => matches[func])));
    else if (this.#open.size === 1 && root.children.length) this.#unfoldHeavy(root.children[0]);
    return root;
  });

  /**
   * @param {import("./explorer.js").Explorer} explorer
   * @param {boolean} bottomUp
   */
  constructor(explorer, bottomUp) {
    this.explorer = explorer;
    this.bottomUp = bottomUp;
    this.title = bottomUp ? "Bottom-up" : "Top-down";
    this.id = this.title.toLowerCase();
    this.table = new Table(
      this.title,
      (index, click) => {
        const node = this.#rows[index];
        if (click?.target instanceof HTMLButtonElement && !this.#open.delete(node))
          this.#open.add(node);
        this.#moveTo(node);
      },
      (index) => explorer.openSource(this.#rows[index].func),
    );
    this.element = this.table.element;
    this.element.role = "treegrid";

    /** @param {(node: CallNode) => CallNode | undefined} action Gives the new cursor. */
    const atCursor = (action) => () =>
      this.#moveTo(this.#cursor ? action(this.#cursor) : undefined);
    bindKeys(this.element, {
      ArrowLeft: atCursor((node) =>
        this.#open.delete(node) || node.depth < 2 ? node : node.parent,
      ),
      ArrowRight: atCursor((node) => {
        if (this.#open.has(node)) return node.children[0];
        if (node.children.length) this.#open.add(node);
        return node;
      }),
      "*": atCursor((node) => this.#unfoldHeavy(node, 0)),
    });
  }

  /** @param {MouseEvent} event */
  functionAt(event) {
    return this.#rows[this.table.indexAt(event)]?.func;
  }

  /** @param {CallNode | undefined} node */
  #moveTo(node = this.#cursor ?? this.#rows[0]) {
    if (!node) return;
    this.#cursor = node;
    this.#followed = node.func;
    this.explorer.state.adjust({ function: node.func });
    this.render();
  }

  /** @param {CallNode} node */
  #reveal(node) {
    this.#cursor = node.parent && node;
    for (let above = node.parent; above; above = above.parent) this.#open.add(above);
  }

  /** @param {CallNode} node */
  #unfoldHeavy(node, share = DOMINANT_SHARE) {
    while (node.children.length) {
      this.#open.add(node);
      if (node.children[0].cost.total < share * node.cost.total) break;
      node = node.children[0];
    }
    return node;
  }

  /** Shows a function that was selected elsewhere. @param {CallNode} root */
  #follow(root) {
    const { selected, found } = this.explorer;
    if (selected === this.#followed) return;
    this.#followed = selected;
    const path = this.bottomUp ? `${selected}` : heaviestPath(found, (func) => func === selected);
    this.#reveal(root.find(path));
  }

  render() {
    const root = this.#tree(this.explorer.found);
    this.#follow(root);
    this.#rows = [];
    const pending = root.children.toReversed();
    for (let node; (node = pending.pop());) {
      this.#rows.push(node);
      if (this.#open.has(node)) for (const child of node.children.toReversed()) pending.push(child);
    }
    this.table.show({
      headings: this.explorer.headings(COLUMN_PX),
      count: this.#rows.length,
      row: (index, first, end) => this.#row(this.#rows[index], this.#rows.slice(first, end)),
      cursor: this.#cursor ? this.#rows.indexOf(this.#cursor) : -1,
      empty: "Nothing passes the filters.",
    });
  }

  /**
   * @param {CallNode} node
   * @param {CallNode[]} inView
   */
  #row(node, inView) {
    const depths = inView.map(({ depth }) => depth - 1);
    const least = Math.floor(Math.min(...depths) / SHIFT_LEVELS) * SHIFT_LEVELS;
    const most = Math.ceil((Math.max(...depths) + 1) / SHIFT_LEVELS) * SHIFT_LEVELS;
    const step = `min(${INDENT_PX}px, (100% - ${NAME_PX}px) / ${most - least})`;
    const open = this.#open.has(node);
    const handle = node.children.length
      ? el("button", { className: "handle", tabIndex: -1, ariaLabel: open ? "Fold" : "Unfold" })
      : el("span", "handle");
    handle.style.marginLeft = `calc(${node.depth - 1 - least} * ${step})`;
    const properties = {
      className: this.explorer.matches?.[node.func] ? "row match" : "row",
      ariaLevel: `${node.depth}`,
      ariaExpanded: node.children.length ? `${open}` : null,
    };
    return el("div", properties, ...this.explorer.cells(node.cost, handle));
  }
}
