/* Beside the timeline: the selected span, or else the functions that take longest. */
import { button, el, factList, fill } from "../base/dom.js";
import { formatCount, formatShare } from "../base/format.js";
import { printable } from "../base/names.js";
import { Kind } from "../base/palette.js";
import { barCell, cell } from "../base/table.js";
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

  get #totals() {
    return this.trace.totals().byFunction.map((totals, func) => ({ ...totals, func }));
  }

  #hottest() {
    const { functions } = this.trace;
    const ranked = this.#totals
      .filter(({ self, func }) => self && functions.kinds[func] !== Kind.UNKNOWN)
      .sort((a, b) => b.self - a.self);
    const whole = ranked.reduce((sum, { self }) => sum + self, 0);
    return functionList("Hottest, without the gaps", functions, ranked, {
      figure: ({ self }) => barCell(formatShare(self, whole), self / whole),
      choose: ({ longest }) => this.viewport.focus(longest),
    });
  }

  /** What a search finds may have no time of its own. @param {Uint8Array} matches */
  #matching(matches) {
    const { trace, viewport } = this;
    const found = this.#totals
      .filter(({ count, func }) => count && matches[func])
      .sort((a, b) => trace.lengthOf(b.longest) - trace.lengthOf(a.longest));
    return functionList("Matches, by longest span", trace.functions, found, {
      figure: ({ longest }) => cell("number", viewport.formatLength(trace.lengthOf(longest))),
      choose: ({ longest }) => viewport.focus(longest),
    });
  }

  #show = memo(
    /** @type {(span: number, matches: Uint8Array | undefined, _theme?: string) => void} */
    (span, matches, _theme) => {
      if (span >= 0) fill(this.element, ...this.#details(span));
      else fill(this.element, matches ? this.#matching(matches) : this.#hottest());
    },
  );

  render() {
    const { selected, matches } = this.viewport;
    this.#show(selected, matches, document.documentElement.dataset.theme);
  }
}
