/* A cost before and after, in words and colours. */
import { formatShare } from "../base/format.js";
import { palette } from "../base/palette.js";
import { cell } from "../base/table.js";
import { amountColumn } from "../stacks/measure.js";
import { Verdict } from "./verdicts.js";

/**
 * @typedef {import("../stacks/stacks.js").FunctionCost} FunctionCost
 * @typedef {import("../stacks/measure.js").Column} Column
 * @typedef {(value: number) => string} Format
 * @typedef {{before: number, after: number, verdict: number}} Change
 */

/** By verdict: its class in the style sheet, its mark in a table, and its words. */
const VERDICTS = [
  { className: "noise", mark: "~ ", remark: ", within noise" },
  { className: "grew", mark: "", remark: "" },
  { className: "shrank", mark: "", remark: "" },
  { className: "unjudged", mark: "? ", remark: ", not judged" },
];

/** The least change that is more than noise is still plainly coloured. */
const FAINTEST = 0.3;
const CHANGE_PX = 112;

/**
 * @param {Change} change
 * @param {Format} format
 */
function formatDifference({ before, after }, format) {
  return (after > before ? "+" : "−") + format(Math.abs(after - before));
}

/** @param {Change} change */
export function changeClass({ verdict }) {
  return VERDICTS[verdict].className;
}

/**
 * @param {Change} change
 * @param {Format} format
 */
export function describeChange(change, format) {
  const { before, after, verdict } = change;
  const costs = `${format(before)} → ${format(after)}`;
  if (before === after) return costs;
  const growth = before ? formatDifference(change, (size) => formatShare(size, before)) : "new";
  return `${costs} (${growth}${VERDICTS[verdict].remark})`;
}

/** @param {Change} change */
function changeColour({ before, after, verdict }) {
  if (verdict === Verdict.NONE) return palette().unjudged;
  if (verdict === Verdict.NOISE) return palette().change(0);
  const size = FAINTEST + ((1 - FAINTEST) * Math.abs(after - before)) / Math.max(before, after, 1);
  return palette().change(verdict === Verdict.GREW ? size : -size);
}

/**
 * @param {import("./verdicts.js").Verdicts} verdicts
 * @param {Format} format
 * @param {boolean} byBefore The weight is the cost before, and the other the cost after.
 */
export function changeMeasure(verdicts, format, byBefore) {
  /** @type {(weight: number, other: number) => [before: number, after: number]} */
  const inOrder = (weight, other) => (byBefore ? [weight, other] : [other, weight]);
  const sides = {
    self: (/** @type {FunctionCost} */ cost) => inOrder(cost.self, cost.selfOther),
    total: (/** @type {FunctionCost} */ cost) => inOrder(cost.total, cost.totalOther),
  };
  /** @type {(cost: FunctionCost, part: keyof sides) => Change} */
  const change = (cost, part) => {
    const [before, after] = sides[part](cost);
    return { before, after, verdict: verdicts.of(cost, before, after) };
  };

  /** @type {(part: keyof sides, title: string, minor: number) => Column[]} */
  const columns = (part, title, minor) => [
    {
      id: `${part}-change`,
      title: `${title} change`,
      width: CHANGE_PX,
      value: (cost) => Math.abs(sides[part](cost)[1] - sides[part](cost)[0]),
      cell(cost) {
        const each = change(cost, part);
        const text = VERDICTS[each.verdict].mark + formatDifference(each, format);
        return cell(`number ${changeClass(each)}`, each.before !== each.after && text);
      },
    },
    ...["before", "after"].map((side, i) =>
      amountColumn(
        `${part}-${side}`,
        `${title} ${side}`,
        (cost) => sides[part](cost)[i],
        format,
        minor,
      ),
    ),
  ];
  const [self, total] = [columns("self", "Self", 1), columns("total", "Total", 3)];

  /** @type {import("../stacks/measure.js").Measure} */
  const measure = {
    columns: [...self, ...total],
    ranking: self[0],
    rankingTitle: "Largest self changes",
    summary: total[0],
    phrase: (weight) => `${format(weight)} ${byBefore ? "before" : "after"}`,
    describe: (cost, whole) => [
      ["Total", describeChange(change(cost, "total"), format)],
      ["Self", describeChange(change(cost, "self"), format)],
      [
        "Share",
        [0, 1].map((i) => formatShare(sides.total(cost)[i], sides.total(whole)[i])).join(" → "),
      ],
    ],
    colour: (cost) => changeColour(change(cost, "total")),
  };
  return { ...measure, change };
}
