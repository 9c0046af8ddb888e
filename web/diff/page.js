/* The page of `sonde diff`: the views of stacks, with each cost before and after. */
import { el } from "../base/dom.js";
import { formatDuration, formatMean } from "../base/format.js";
import { nameLabel } from "../base/names.js";
import { palette } from "../base/palette.js";
import { readIndexes, readNumbers } from "../base/payload.js";
import { memo } from "../base/util.js";
import { chooser } from "../shell/controls.js";
import { trustFigures } from "../shell/header.js";
import { Explorer } from "../stacks/explorer.js";
import { Functions } from "../stacks/functions.js";
import { pruningWarnings, readOmissions } from "../stacks/omissions.js";
import { Stacks, Weights } from "../stacks/stacks.js";
import { stackViews } from "../stacks/views.js";
import { changeClass, changeMeasure, describeChange } from "./measure.js";
import { Verdict, Verdicts, readVerdicts } from "./verdicts.js";

/**
 * @typedef {{quality: import("../shell/header.js").Quality, runs: number}} Side
 *
 * @typedef {object} DiffFields As src/views/diff/output/html.c writes them.
 * @property {boolean} is_clock
 * @property {boolean} has_timed_runs The title's figure is of those, and not of the recordings.
 * @property {import("../stacks/functions.js").FunctionList} functions
 * @property {Side} before
 * @property {Side} after
 */

/**
 * The change of the total, and the largest of a function's own that is more than noise.
 * @param {import("../base/state.js").State} state
 * @param {Verdicts} verdicts
 * @param {import("./measure.js").Format} format
 * @param {string} total What to call the total.
 */
function headline(state, verdicts, format, total) {
  const { change, ranking } = changeMeasure(verdicts, format, false);
  const { whole, stacks } = verdicts.weights;
  const [largest] = [...verdicts.costs.values()]
    .filter((cost) => cost.func && change(cost, "self").verdict !== Verdict.NOISE)
    .sort((a, b) => ranking.value(b) - ranking.value(a));
  /** @param {import("./measure.js").Change} each */
  const figure = (each) => el("b", changeClass(each), describeChange(each, format));
  const culprit = largest && [
    el(
      "button",
      { onclick: () => state.set({ function: largest.func }) },
      nameLabel(stacks.functions.names[largest.func]),
    ),
    figure(change(largest, "self")),
  ];
  return el(
    "section",
    "headline",
    el("p", "", el("span", "more", total), figure(change(whole, "total"))),
    el("p", "", el("span", "more", "Largest self change"), ...(culprit ?? ["None beyond noise"])),
  );
}

/**
 * Each starts with its side, unless both sides have it.
 * @param {string[]} before
 * @param {string[]} after
 */
function listWarnings(before, after) {
  return [
    ...before.map((warning) => (after.includes(warning) ? warning : `Before: ${warning}`)),
    ...after.filter((warning) => !before.includes(warning)).map((warning) => `After: ${warning}`),
  ];
}

/**
 * @param {import("../base/state.js").State} state
 * @param {DiffFields & import("../stacks/omissions.js").Pruning} page
 * @returns {Promise<import("../shell/shell.js").Layout>}
 */
export async function diffLayout(state, page) {
  const functions = new Functions(page.functions);
  const [parents, funcs] = await Promise.all(["node.parent", "node.function"].map(readIndexes));
  const stacks = new Stacks(functions, parents, funcs);
  const sides = await Promise.all(["before", "after"].map(readNumbers));
  // Each side is a sum over its runs. Brought to a common number of runs, costs stay whole.
  const factors = [page.after.runs, page.before.runs];
  const [before, after] = sides.map((values, side) => {
    const byNode = new Float64Array(values.length);
    values.forEach((value, node) => (byNode[stacks.renumbered[node]] = value * factors[side]));
    return byNode;
  });
  const omissionsOf = await readOmissions(page, functions.count);
  const omitted =
    omissionsOf && factors.map((factor, side) => omissionsOf(side).period.map((n) => n * factor));
  const byAfter = new Weights(stacks, after, before, omitted && [omitted[1], omitted[0]]);
  const verdicts = new Verdicts(
    byAfter,
    await readVerdicts("function"),
    await readVerdicts("node"),
  );

  const runs = page.before.runs * page.after.runs;
  /** @param {number} cost */
  const format = (cost) => (page.is_clock ? formatDuration : formatMean)(cost / runs);
  const widths = () => Math.max(0, state.index("widths", 2));
  const weigh = memo((/** @type {number} */ byBefore) => ({
    weights: byBefore ? new Weights(stacks, before, after, omitted) : byAfter,
    measure: changeMeasure(verdicts, format, Boolean(byBefore)),
  }));
  const explorer = new Explorer(state, {
    functions,
    weights: () => weigh(widths()).weights,
    measure: () => weigh(widths()).measure,
    isPruned: Boolean(page.pruning),
    isWallClock: () =>
      page.is_clock && page.before.quality.wall_clock && page.after.quality.wall_clock,
  });
  const [flame, topDown, bottomUp, table] = stackViews(explorer);
  const labelled = Object.entries({ Before: page.before.quality, After: page.after.quality });
  const total = page.has_timed_runs ? "Total in the recorded runs" : "Total";
  return {
    views: [table, flame, topDown, bottomUp],
    figures: labelled.map(([label, quality]) =>
      el("div", "side", el("b", "", label), ...trustFigures(quality)),
    ),
    warnings: [
      ...pruningWarnings(page),
      ...listWarnings(page.before.quality.warnings, page.after.quality.warnings),
    ],
    controls: [chooser(state, "widths", "Widths", ["after", "before"], widths)],
    overview: { element: headline(state, verdicts, format, total), render() {} },
    status: () => [
      explorer.measure.describe(explorer.weights.whole, explorer.weights.whole)[0][1],
      ...explorer.describePruning(),
    ],
    found: () => explorer.describeSearch(),
    legend: () => [
      ["Less", palette().change(-1)],
      ["Within noise (~)", palette().change(0)],
      ["More", palette().change(1)],
      ["Not judged (?)", palette().unjudged],
    ],
  };
}
