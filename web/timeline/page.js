/* The page of `sonde timeline` and `sonde trace`. */
import { el } from "../base/dom.js";
import { formatCounted } from "../base/format.js";
import { printable } from "../base/names.js";
import { filterChip } from "../shell/controls.js";
import { trustFigure } from "../shell/header.js";
import { Explorer } from "../stacks/explorer.js";
import { stackViews } from "../stacks/views.js";
import { Overview } from "./overview.js";
import { spanStacks } from "./span_stacks.js";
import { TimelineView } from "./timeline_view.js";
import { Mark, Trace, readTraceColumns } from "./trace.js";
import { Viewport } from "./viewport.js";

/**
 * @param {import("../base/state.js").State} state
 * @param {import("./trace.js").TimelineDocument} page
 * @returns {Promise<import("../shell/shell.js").Layout>}
 */
export async function timelineLayout(state, page) {
  const trace = new Trace(page, await readTraceColumns());
  const viewport = new Viewport(state, trace);
  viewport.openOnSpans();
  const explorer = new Explorer(state, spanStacks(viewport));
  const errors = trace.marks.kind.filter((kind) => kind === Mark.ERROR).length;
  return {
    views: [new TimelineView(viewport), ...stackViews(explorer)],
    figures: [
      page.source ? trustFigure(printable(page.source), false, "What it was made from") : false,
      page.merged && trustFigure("merged spans", true, "Each may stand for many calls"),
      !viewport.ruler.isTime && trustFigure("the axis counts instructions", true, "It is not time"),
      trustFigure(formatCounted(trace.count, "span"), !trace.count, "In the whole trace"),
      trustFigure(formatCounted(errors, "error"), errors > 0, "Places where the trace has a gap"),
    ],
    warnings: page.warnings,
    overview: new Overview(viewport),
    status() {
      const { from, to } = viewport.range;
      const whole = viewport.formatLength(trace.length);
      if (to - from === trace.length) return [el("span", "", whole)];
      return [
        el("span", "", `${viewport.formatLength(to - from)} of ${whole}`),
        filterChip(state, "range", viewport.ruler.describe(from, to)),
      ];
    },
    found() {
      const { matches } = viewport;
      const count = matches ? trace.matchesBefore(matches)[trace.count] : 0;
      return count ? `${formatCounted(count, "span")} in the whole trace` : "No match";
    },
  };
}
