/* The spans that are in view, added up by stack for the flame graph, the trees and the table. */
import { formatCount, formatDuration, formatShare } from "../base/format.js";
import { memo } from "../base/util.js";
import { shareMeasure } from "../stacks/measure.js";
import { StackBuilder, Weights } from "../stacks/stacks.js";
import { WAITING_KINDS } from "../stacks/waiting.js";

/** @param {import("./trace.js").Trace} trace */
function stacksOfSpans(trace) {
  const tree = new StackBuilder(trace.functions);
  const nodes = new Int32Array(trace.count);
  for (const { func, firstRow, depth } of trace.tracks)
    for (let span = trace.rows[firstRow]; span < trace.rows[firstRow + depth]; span++) {
      const parent = trace.parent[span];
      const above = parent < 0 ? tree.descend(0, func) : nodes[parent];
      nodes[span] = tree.descend(above, trace.func[span]);
    }
  const stacks = tree.finish();
  return { stacks, nodes: nodes.map((node) => stacks.renumbered[node]) };
}

/**
 * @param {import("./viewport.js").Viewport} viewport
 * @returns {import("../stacks/explorer.js").StackSource}
 */
export function spanStacks(viewport) {
  const { trace, ruler, formatLength } = viewport;
  const build = memo(() => stacksOfSpans(trace));
  const weigh = memo((/** @type {number} */ from, /** @type {number} */ to) => {
    const { stacks, nodes } = build();
    const [self, counts] = [new Float64Array(stacks.count), new Float64Array(stacks.count)];
    for (let span = trace.firstSummed; span < trace.count; span++) {
      const length = Math.min(trace.end[span], to) - Math.max(trace.start[span], from);
      if (length < 0 || (!length && trace.lengthOf(span))) continue;
      counts[nodes[span]]++;
      self[nodes[span]] += length;
      if (trace.parent[span] >= 0) self[nodes[trace.parent[span]]] -= length;
    }
    return new Weights(stacks, self, counts);
  });

  const length = ruler.isTime
    ? { noun: "Time", format: formatDuration, phrase: formatLength }
    : { noun: "Instr.", format: formatCount, phrase: formatLength };
  /** @type {import("../stacks/measure.js").Measure} */
  const measure = {
    ...shareMeasure(length, { noun: "Spans", format: formatCount, phrase: formatCount }),
    // A count of spans means nothing once those of callees are added to it.
    describe: (cost, whole) => [
      ["Total", `${formatShare(cost.total, whole.total)} · ${formatLength(cost.total)}`],
      ["Self", `${formatShare(cost.self, whole.total)} · ${formatLength(cost.self)}`],
    ],
  };
  return {
    functions: trace.functions,
    weights: () => weigh(Math.round(viewport.range.from), Math.round(viewport.range.to)),
    measure: () => measure,
    otherCountsCalls: true,
    isWallClock: () =>
      trace.page.merged && WAITING_KINDS.some((kind) => trace.functions.kinds.includes(kind)),
  };
}
