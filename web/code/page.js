/* The page of `sonde annotate --binary`, which has code and no samples. */
import { el } from "../base/dom.js";
import { formatCounted } from "../base/format.js";
import { nameLabel, parseQuery } from "../base/names.js";
import { Table, cell } from "../base/table.js";
import { memo } from "../base/util.js";
import { CodeView } from "./code_view.js";

const NAME_LIMIT = 40;

/**
 * @param {import("../base/state.js").State} state
 * @returns {Promise<import("../shell/shell.js").Layout>}
 */
export async function binaryLayout(state) {
  const view = new CodeView(state, {
    costs: () => undefined,
    wanted: () => undefined,
    sampled: () => ({ all: [], callees: [] }),
  });
  await view.load();
  const listings = view.listings ?? [];
  const matching = memo((/** @type {string} */ query) => {
    const { matches } = parseQuery(query);
    return [...listings.keys()].filter((index) => matches(listings[index].name));
  });
  const listed = () => matching(state.get("search"));
  /** @param {number} row */
  const choose = (row) => state.set({ code: listed()[row] ?? state.get("code"), instruction: "" });

  const table = new Table("Functions", choose, choose);
  const sidebar = {
    element: el("aside", "index", table.element),
    render: () =>
      table.show({
        headings: [{ title: "Function", width: 0, grows: true }],
        count: listed().length,
        row: (row) =>
          el("div", "row", cell("function", nameLabel(listings[listed()[row]].name, NAME_LIMIT))),
        cursor: listed().indexOf(Number(state.get("code"))),
        empty: "No match",
      }),
  };
  const nextMatch = () =>
    choose((listed().indexOf(Number(state.get("code"))) + 1) % listed().length);
  return {
    views: [Object.assign(view, { sidebar, nextMatch, hint: "Enter follows a jump or a call" })],
    figures: [],
    warnings: [],
    status: () => [formatCounted(listings.length, "function")],
    found: () => formatCounted(listed().length, "function"),
  };
}
