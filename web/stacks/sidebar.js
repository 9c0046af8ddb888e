/* Beside the views of stacks: the selected function with its callers and callees. */
import { button, el, fill } from "../base/dom.js";
import { formatCount } from "../base/format.js";
import { transformButtons } from "./transform_controls.js";

/** @typedef {import("./stacks.js").FunctionCost} FunctionCost */

const LISTED = 30;
const NAME_LIMIT = 34;

export class Sidebar {
  element = el("aside");

  /** @param {import("./explorer.js").Explorer} explorer */
  constructor(explorer) {
    this.explorer = explorer;
  }

  render() {
    const { selected } = this.explorer;
    fill(this.element, ...(selected < 0 ? [this.#ranking()] : this.#details(selected)));
  }

  /** What a search finds may have no cost of its own, so matches go by their totals. */
  #ranking() {
    const { measure, costs, matches, functions } = this.explorer;
    const column = matches ? measure.summary : measure.ranking;
    const ranked = costs
      .filter((cost) =>
        matches ? matches[cost.func] : column.value(cost) && functions.isCode(cost.func),
      )
      .sort((a, b) => column.value(b) - column.value(a));
    const title = matches ? `Matches, by ${column.title.toLowerCase()}` : measure.rankingTitle;
    return this.#list(title, ranked, column);
  }

  /** @param {number} func */
  #details(func) {
    const { explorer } = this;
    const { weights, measure, state } = explorer;
    const close = button("×", "Select nothing", () => state.set({ function: "" }));
    close.className = "close";
    return [
      close,
      ...explorer.describeFunction(func),
      el(
        "div",
        "actions",
        explorer.hasSource(func) &&
          state.get("view") !== "source" &&
          button("Source and assembly", "Open them (s)", () => explorer.openSource(func)),
        ...transformButtons(explorer, func),
      ),
      this.#list("Callers", weights.callers(func), measure.summary),
      this.#list("Callees", weights.callees(func), measure.summary),
    ];
  }

  /**
   * @param {string} title
   * @param {FunctionCost[]} costs
   * @param {import("./measure.js").Column} column
   */
  #list(title, costs, column) {
    const { state, functions, weights } = this.explorer;
    return functionList(title, functions, costs, {
      figure: (cost) => column.cell(cost, weights.whole),
      choose: ({ func }) => state.set({ function: func }),
    });
  }
}

/**
 * The first of some functions, each a button with a figure.
 * @template {{func: number}} Item
 * @param {string} title
 * @param {import("./functions.js").Functions} functions
 * @param {Item[]} items
 * @param {{figure: (item: Item) => HTMLElement, choose: (item: Item) => void}} how
 */
export function functionList(title, functions, items, { figure, choose }) {
  const buttons = items.slice(0, LISTED).map((item) => {
    const properties = { className: "item", onclick: () => choose(item) };
    return el("button", properties, figure(item), ...functions.label(item.func, NAME_LIMIT));
  });
  const more = items.length - buttons.length;
  const ending = more ? `and ${formatCount(more)} more` : !items.length && "None";
  const section = el(
    "section",
    { ariaLabel: title },
    el("h3", "", title),
    ...buttons,
    ending && el("p", "more", ending),
  );
  // The first bar is the longest, and fills its cell.
  const first = /** @type {HTMLElement | null} */ (section.querySelector(".bar"));
  section.style.setProperty("--full", first?.style.getPropertyValue("--fraction") ?? "1");
  return section;
}
