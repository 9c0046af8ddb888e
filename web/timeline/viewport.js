/* The part of a timeline that is in view, and the span that is selected. Both are in the state. */
import { formatCounted, formatDuration } from "../base/format.js";
import { Ruler } from "../base/ruler.js";
import { parseRange } from "../base/state.js";
import { clamp } from "../base/util.js";

const NARROWEST = 8;

export class Viewport {
  /**
   * @param {import("../base/state.js").State} state
   * @param {import("./trace.js").Trace} trace
   */
  constructor(state, trace) {
    this.state = state;
    this.trace = trace;
    this.ruler = new Ruler(trace.page.time_axis === "nanoseconds", null);
  }

  /** Counters can run for far longer than the spans, which are what the user came for. */
  openOnSpans() {
    const { start, end, count, length } = this.trace;
    if (!count || this.state.get("range")) return;
    const from = start.reduce((a, b) => Math.min(a, b));
    const width = end.reduce((a, b) => Math.max(a, b)) - from;
    if (width < length / 2) this.state.adjust({ range: this.spell(from, width) });
  }

  get range() {
    const { length } = this.trace;
    return parseRange(this.state.get("range"), length) ?? { from: 0, to: length };
  }

  /** -1 for none. */
  get selected() {
    return this.state.index("span", this.trace.count);
  }

  get matches() {
    return this.trace.functions.matching(this.state.get("search"));
  }

  /** @param {number} length */
  formatLength = (length) =>
    this.ruler.isTime ? formatDuration(length) : formatCounted(length, "instruction");

  /**
   * The state's text for the nearest range that fits.
   * @param {number} from
   * @param {number} width
   */
  spell(from, width) {
    const { length } = this.trace;
    const size = clamp(width, Math.min(NARROWEST, length), length);
    const start = clamp(from + (width - size) / 2, 0, length - size);
    // Whole numbers would make a close view move in jerks.
    const edges = [start, start + size].map((edge) => Number(edge.toFixed(size < 5000 ? 3 : 0)));
    return size < length ? edges.join("-") : "";
  }

  /** @param {number} fraction Of the width. */
  pan(fraction) {
    const { from, to } = this.range;
    this.state.set({ range: this.spell(from + fraction * (to - from), to - from) }, this);
  }

  /**
   * @param {number} factor By which the range grows.
   * @param {number} fixed The fraction of the width that stays in place.
   */
  zoom(factor, fixed) {
    const { from, to } = this.range;
    const width = Math.max(NARROWEST, (to - from) * factor);
    this.state.set({ range: this.spell(from + fixed * (to - from - width), width) }, this);
  }

  /** Selects a span and fills most of the view with it. @param {number} span */
  focus(span) {
    if (span < 0) return;
    const length = this.trace.lengthOf(span);
    const range = this.spell(this.trace.start[span] - length / 8, length * 1.25);
    this.state.set({ span, function: this.trace.func[span], range });
  }

  /** Selects a span, and pans if it is out of view. @param {number} span */
  select(span) {
    if (span < 0) return;
    const { from, to } = this.range;
    const { start, end, func } = this.trace;
    const inView = end[span] >= from && start[span] <= to;
    const left = inView ? from : start[span] - (to - from) / 4;
    this.state.adjust({ span, function: func[span], range: this.spell(left, to - from) });
  }
}
