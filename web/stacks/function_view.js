/* Every function, sorted by any column. */
import { bindKeys, el } from "../base/dom.js";
import { Table } from "../base/table.js";
import { memo } from "../base/util.js";

/** @typedef {import("./stacks.js").FunctionCost} FunctionCost */

export class FunctionView {
  id = "functions";
  title = "Functions";
  hint = "Click a heading to sort, and a row for its callers and callees";
  /** @type {[string, string][]} */
  keys = [
    ["↑ ↓", "Move"],
    ["← →", "Sort by another column"],
    ["s, Enter, double click", "Open the source and assembly"],
  ];

  /** @type {FunctionCost[]} */
  #rows = [];

  #sorted = memo(
    /** @type {(costs: FunctionCost[], matches: Uint8Array | undefined, id: string, reversed: boolean) => FunctionCost[]} */
    (costs, matches, id, reversed) => {
      const { functions, measure } = this.explorer;
      const column = measure.columns.find((each) => each.id === id);
      const texts = id === "name" ? functions.names : functions.libraries;
      const { compare } = new Intl.Collator("en");
      const sign = reversed ? -1 : 1;
      return costs
        .filter(({ func }) => functions.isCode(func) && (!matches || matches[func]))
        .sort(
          (a, b) =>
            sign *
            (column ? column.value(b) - column.value(a) : compare(texts[a.func], texts[b.func])),
        );
    },
  );

  /** @param {import("./explorer.js").Explorer} explorer */
  constructor(explorer) {
    this.explorer = explorer;
    this.table = new Table(
      this.title,
      (index) => explorer.state.adjust({ function: this.#rows[index].func }),
      (index) => explorer.openSource(this.#rows[index].func),
    );
    this.element = this.table.element;
    /** @param {number} step */
    const sortByNeighbour = (step) => {
      const ids = explorer.headings().map(({ id }) => id);
      const sort = ids[(ids.indexOf(this.#sortId) + step + ids.length) % ids.length];
      explorer.state.set({ sort, reversed: "" }, "sort");
    };
    bindKeys(this.element, {
      ArrowLeft: () => sortByNeighbour(-1),
      ArrowRight: () => sortByNeighbour(1),
    });
  }

  /** @param {MouseEvent} event */
  functionAt(event) {
    return this.#rows[this.table.indexAt(event)]?.func;
  }

  get #sortId() {
    const chosen = this.explorer.state.get("sort");
    const known = this.explorer.headings().some(({ id }) => id === chosen);
    return known ? chosen : this.explorer.measure.ranking.id;
  }

  render() {
    const { explorer } = this;
    const { state, selected } = explorer;
    const reversed = Boolean(state.get("reversed"));
    this.#rows = this.#sorted(explorer.costs, explorer.matches, this.#sortId, reversed);
    this.table.show({
      headings: explorer.headings().map((heading) => {
        const current = heading.id === this.#sortId;
        const order = Boolean(heading.numeric) === reversed ? "ascending" : "descending";
        const sort = () => state.set({ sort: heading.id, reversed: current && !reversed ? 1 : "" });
        return { ...heading, sort, sorted: current ? order : undefined };
      }),
      count: this.#rows.length,
      row: (index) => el("div", "row", ...explorer.cells(this.#rows[index])),
      cursor: this.#rows.findIndex(({ func }) => func === selected),
      empty: "No function passes the filters.",
    });
  }
}
