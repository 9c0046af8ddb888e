/* The page of `sonde diff`: the views of stacks, with each cost before and after. */
import { el } from "../base/dom.js";
import { formatCount, formatDuration, formatShare } from "../base/format.js";
import { palette } from "../base/palette.js";
import { readIndexes, readNumbers } from "../base/payload.js";
import { cell } from "../base/table.js";
import { memo } from "../base/util.js";
import { chooser } from "../shell/controls.js";
import { trustFigures } from "../shell/header.js";
import { Explorer } from "../stacks/explorer.js";
import { Functions } from "../stacks/functions.js";
import { amountColumn } from "../stacks/measure.js";
import { Stacks, Weights } from "../stacks/stacks.js";
import { stackViews } from "../stacks/views.js";

/**
 * @typedef {import("../stacks/stacks.js").Cost} Cost
 *
 * @typedef {object} Side
 * @property {import("../shell/header.js").Quality} quality
 * @property {number} noise_factor
 * @property {number} lost_cost
 *
 * @typedef {object} DiffFields As src/views/diff/output/html.c writes them.
 * @property {boolean} is_clock
 * @property {import("../stacks/functions.js").FunctionList} functions
 * @property {Side} before
 * @property {Side} after
 */

/**
 * @param {number} before
 * @param {number} after
 * @param {(value: number) => string} format
 */
function formatChange(before, after, format) {
  return after === before ? "0" : (after > before ? "+" : "−") + format(Math.abs(after - before));
}

/**
 * @param {number} before
 * @param {number} after
 * @param {(value: number) => string} format
 */
function describeChange(before, after, format) {
  const change = before ? formatChange(before, after, (size) => formatShare(size, before)) : "new";
  return `${format(before)} → ${format(after)}${before === after ? "" : ` (${change})`}`;
}

/**
 * @param {DiffFields} page
 * @param {(value: number) => string} format
 * @param {boolean} byBefore The weight is the cost before, and the other the cost after.
 * @returns {import("../stacks/measure.js").Measure}
 */
function changeMeasure(page, format, byBefore) {
  /** @type {(before: number, after: number) => boolean} */
  const isNoise = (before, after) =>
    Math.abs(after - before) <=
    Math.sqrt(before * page.before.noise_factor + after * page.after.noise_factor) +
      (after > before ? page.before : page.after).lost_cost;
  /** @type {(weight: number, other: number) => [before: number, after: number]} */
  const inOrder = (weight, other) => (byBefore ? [weight, other] : [other, weight]);
  const total = (/** @type {Cost} */ cost) => inOrder(cost.total, cost.totalOther);
  const self = (/** @type {Cost} */ cost) => inOrder(cost.self, cost.selfOther);

  /** @type {(id: string, title: string, part: typeof total) => import("../stacks/measure.js").Column} */
  const changeColumn = (id, title, part) => ({
    id,
    title,
    value: (cost) => part(cost)[1] - part(cost)[0],
    cell(cost) {
      const [before, after] = part(cost);
      const text = before === after ? "" : formatChange(before, after, format);
      if (text && isNoise(before, after)) return cell("number", `~ ${text}`);
      return cell(after > before ? "number grew" : "number shrank", text);
    },
  });
  const summary = changeColumn("change", "Change", total);
  const ranking = changeColumn("self-change", "Self change", self);
  return {
    columns: [
      amountColumn("before", "Before", (cost) => total(cost)[0], format),
      amountColumn("after", "After", (cost) => total(cost)[1], format),
      summary,
      ranking,
    ],
    ranking,
    rankingTitle: "Largest changes",
    summary,
    describe: (cost, whole) => [
      ["Total", describeChange(...total(cost), format)],
      ["Self", describeChange(...self(cost), format)],
      ["Share", [0, 1].map((i) => formatShare(total(cost)[i], total(whole)[i])).join(" → ")],
    ],
    colour(cost) {
      const [before, after] = total(cost);
      const growth = (after - before) / Math.max(before, after);
      return palette().change(isNoise(before, after) ? 0 : growth);
    },
  };
}

/**
 * @param {import("../base/state.js").State} state
 * @param {DiffFields} page
 * @returns {Promise<import("../shell/shell.js").Layout>}
 */
export async function diffLayout(state, page) {
  const functions = new Functions(page.functions);
  const [parents, funcs] = await Promise.all(["node.parent", "node.function"].map(readIndexes));
  const stacks = new Stacks(functions, parents, funcs);
  const sides = await Promise.all(["before", "after"].map(readNumbers));
  const [before, after] = sides.map((values) => {
    const byNode = new Float64Array(values.length);
    values.forEach((value, node) => (byNode[stacks.renumbered[node]] = value));
    return byNode;
  });

  const format = page.is_clock ? formatDuration : formatCount;
  const widths = () => Math.max(0, state.index("widths", 2));
  const weigh = memo((/** @type {number} */ byBefore) => ({
    weights: byBefore ? new Weights(stacks, before, after) : new Weights(stacks, after, before),
    measure: changeMeasure(page, format, Boolean(byBefore)),
  }));
  const explorer = new Explorer(state, {
    functions,
    weights: () => weigh(widths()).weights,
    measure: () => weigh(widths()).measure,
  });
  const labelled = Object.entries({ Before: page.before.quality, After: page.after.quality });
  return {
    views: stackViews(explorer),
    figures: labelled.map(([label, quality]) =>
      el("div", "side", el("b", "", label), ...trustFigures(quality)),
    ),
    warnings: labelled.flatMap(([label, { warnings }]) => warnings.map((w) => `${label}: ${w}`)),
    controls: [chooser(state, "widths", "Widths", ["after", "before"], widths)],
    status: () => [explorer.measure.describe(explorer.weights.whole, explorer.weights.whole)[0][1]],
    found: () => explorer.describeSearch(),
    legend: () => [
      ["Less", palette().change(-1)],
      ["Within noise (~)", palette().change(0)],
      ["More", palette().change(1)],
    ],
  };
}
