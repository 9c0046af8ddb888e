/* The page of `sonde calls`. */
import { el } from "../base/dom.js";
import { formatCount, formatCounted, formatDuration, formatShare } from "../base/format.js";
import { printable } from "../base/names.js";
import { kindLegend } from "../base/palette.js";
import { readIndexes } from "../base/payload.js";
import { chooser, filterChip } from "../shell/controls.js";
import { trustFigure, trustFigures } from "../shell/header.js";
import { Explorer } from "../stacks/explorer.js";
import { shareMeasure } from "../stacks/measure.js";
import { stackViews } from "../stacks/views.js";
import { CallView } from "./call_view.js";
import { SlowestView } from "./slowest_view.js";
import { Summary } from "./summary.js";
import { Timed } from "./timed.js";

/** What belongs to one timed function, and is dropped when another is chosen. */
const CHOICES = { lengths: "", call: "", zoom: "", function: "", range: "", span: "" };

const MEASURE = shareMeasure(
  { noun: "Time", format: formatDuration, phrase: formatDuration },
  { noun: "Per call", format: formatDuration, phrase: (ns) => `${formatDuration(ns)} per call` },
);

/** @param {Timed} timed */
function describeChoice(timed) {
  const { state, range, current } = timed;
  const [calls, finished] = [timed.sum("calls"), current.calls - current.unfinished];
  const some = calls < finished ? `${formatCount(calls)} of ` : "";
  const total = formatDuration(timed.sum("total_ns"));
  const lengths = [range.from, range.to].map((band) => formatDuration(timed.edge(band)));
  return [
    el("span", "", `${some}${formatCounted(finished, "call")} · ${total}`),
    Boolean(state.get("lengths")) && filterChip(state, "lengths", lengths.join(" – ")),
  ];
}

/** @param {import("./timed.js").CallsDocument} page */
function timingFigures({ method, probe_cost_ns, watched_share }) {
  const cost = `${method}s add ${formatDuration(2 * probe_cost_ns)}`;
  const watched = `timed for ${formatShare(watched_share, 1)} of the time`;
  return [
    method === "kprobe"
      ? trustFigure("timed by kprobes", false, "A part of their cost is in the times")
      : trustFigure(cost, false, "To each call. The part inside the call is taken off"),
    watched_share < 1 && trustFigure(watched, true, "Only the calls in those bursts are counted"),
  ];
}

/**
 * @param {import("../base/state.js").State} state
 * @param {import("./timed.js").CallsDocument} page
 * @returns {Promise<import("../shell/shell.js").Layout>}
 */
export async function callsLayout(state, page) {
  const [parents, funcs] = await Promise.all(["node.parent", "node.function"].map(readIndexes));
  const timed = new Timed(state, page, parents, funcs);
  const { functions } = timed.stacks;
  const explorer = new Explorer(state, {
    functions,
    weights: () => timed.weights(),
    measure: () => MEASURE,
  });
  const [flame, ...tables] = stackViews(explorer);
  const names = page.timed.map(({ name }) => printable(name));
  return {
    views: [flame, new SlowestView(timed), new CallView(timed), ...tables],
    figures: [...timingFigures(page), ...trustFigures(page.quality)],
    warnings: [...new Set([...page.warnings, ...page.quality.warnings])],
    controls: [chooser(state, "timed", "Function", names, () => timed.index, CHOICES)],
    overview: new Summary(timed),
    status: () => describeChoice(timed),
    found: () => explorer.describeSearch(),
    legend: () => kindLegend(functions.kinds),
  };
}
