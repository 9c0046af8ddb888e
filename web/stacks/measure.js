/* What costs mean on a page, and so how the views of stacks put them into words and colours. */
import { formatShare } from "../base/format.js";
import { barCell, cell } from "../base/table.js";

/**
 * @typedef {import("./stacks.js").FunctionCost} Cost
 *
 * @typedef {object} Column
 * @property {string} id
 * @property {string} title
 * @property {number} [width]
 * @property {number} [minor] As in a table's heading. The library has rank 2.
 * @property {(cost: Cost) => number} value To sort by.
 * @property {(cost: Cost, whole: Cost) => HTMLElement} cell
 *
 * @typedef {object} Measure
 * @property {Column[]} columns
 * @property {Column} ranking What makes a function stand out.
 * @property {string} rankingTitle
 * @property {Column} summary The one figure for a caller or a callee.
 * @property {(cost: Cost, whole: Cost) => [string, string][]} describe
 * @property {(weight: number) => string} phrase
 * @property {(cost: Cost) => string} [colour] In place of the function's own.
 */

/**
 * @param {string} id
 * @param {string} title
 * @param {(cost: Cost) => number} value
 * @param {(value: number) => string} format
 * @returns {Column}
 */
export function amountColumn(id, title, value, format, minor = 1) {
  return {
    id,
    title,
    value,
    minor,
    cell: (cost) => cell("number", value(cost) ? format(value(cost)) : ""),
  };
}

/**
 * @param {"self" | "total"} part
 * @param {string} title
 * @returns {Column}
 */
function shareColumn(part, title) {
  return {
    id: part,
    title,
    value: (cost) => cost[part],
    cell: (cost, { total }) =>
      barCell(cost[part] ? formatShare(cost[part], total) : "", cost[part] / (total || 1)),
  };
}

/**
 * @typedef {object} Quantity
 * @property {string} noun
 * @property {(value: number) => string} format
 * @property {(value: number) => string} phrase With the unit, if the format has none.
 */

/**
 * Shares of one whole.
 * @param {Quantity} weight
 * @param {Quantity} other
 * @returns {Measure}
 */
export function shareMeasure(weight, other) {
  const total = shareColumn("total", "Total");
  const self = shareColumn("self", "Self");
  /** @type {(value: number, otherValue: number, whole: Cost) => string} */
  const phrase = (value, otherValue, whole) =>
    [formatShare(value, whole.total), weight.phrase(value), other.phrase(otherValue)].join(" · ");
  return {
    columns: [
      total,
      amountColumn("total-amount", weight.noun, (cost) => cost.total, weight.format),
      self,
      amountColumn("self-amount", weight.noun, (cost) => cost.self, weight.format),
      amountColumn("self-other", other.noun, (cost) => cost.selfOther, other.format, 3),
    ],
    ranking: self,
    rankingTitle: "Hottest functions",
    summary: total,
    phrase: weight.phrase,
    describe: (cost, whole) => [
      ["Total", phrase(cost.total, cost.totalOther, whole)],
      ["Self", phrase(cost.self, cost.selfOther, whole)],
    ],
  };
}
