/* Beside the timeline: the selected span, or else the functions that take longest. */
import { button, el, factList, fill } from "../base/dom.js";
import { formatCount, formatShare } from "../base/format.js";
import { printable } from "../base/names.js";
import { Kind } from "../base/palette.js";
import { barCell } from "../base/table.js";
import { memo } from "../base/util.js";
import { functionList } from "../stacks/sidebar.js";

export class SpanDetails {
  element = el("aside");

  /** @param {import("./viewport.js").Viewport} viewport */
  constructor(viewport) {
    this.viewport = viewport;
    this.trace = viewport.trace;
  }

  /** @param {number} span */
  describe(span) {
    const { trace } = this;
    const { formatLength, ruler } = this.viewport;
    const [file, line] = trace.page.locations[trace.func[span] - 1];
    return [
      ...trace.functions.heading(trace.func[span]),
      file ? el("p", "more", `${printable(file)}:${line}`) : undefined,
      factList([
        ["Start", ruler.label(trace.start[span], 1)],
        ["Length", formatLength(trace.lengthOf(span))],
        ["Self", formatLength(trace.totals().self[span])],
      ]),
      trace.page.merged
        ? el("p", "more", "Merged from samples: it may stand for many calls.")
        : undefined,
      trace.inferred[span] ? el("p", "more", "It began earlier than the trace shows.") : undefined,
    ];
  }

  /** @param {number} span */
  #details(span) {
    const { trace, viewport } = this;
    const { count, sum, longest } = trace.totals().byFunction[trace.func[span]];
    return [
      ...this.describe(span),
      button("Zoom to it", "Enter", () => viewport.focus(span)),
      el(
        "section",
        "",
        el("h3", "", "This function in the whole trace"),
        factList([
          ["Spans", formatCount(count)],
          ["Mean", viewport.formatLength(sum / count)],
          ["Longest", viewport.formatLength(trace.lengthOf(longest))],
        ]),
        button("Go to the longest", "", () => viewport.focus(longest)),
      ),
    ];
  }

  /** @param {Uint8Array | undefined} matches */
  #ranking(matches) {
    const { functions } = this.trace;
    const named = this.trace
      .totals()
      .byFunction.map((totals, func) => ({ ...totals, func }))
      .filter(({ func }) => functions.kinds[func] !== Kind.UNKNOWN);
    const whole = named.reduce((sum, { self }) => sum + self, 0);
    const ranked = named
      .filter(({ self, func }) => self && (!matches || matches[func]))
      .sort((a, b) => b.self - a.self);
    return functionList("Hottest, without the gaps", functions, ranked, {
      figure: ({ self }) => barCell(formatShare(self, whole), self / whole),
      choose: ({ longest }) => this.viewport.focus(longest),
    });
  }

  #show = memo(
    /** @type {(span: number, matches: Uint8Array | undefined, _theme?: string) => void} */
    (span, matches, _theme) =>
      fill(this.element, ...(span < 0 ? [this.#ranking(matches)] : this.#details(span))),
  );

  render() {
    const { selected, matches } = this.viewport;
    this.#show(selected, matches, document.documentElement.dataset.theme);
  }
}
