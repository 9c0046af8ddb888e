/* Above the views: a function's figures and histogram, beside what made its slow calls slow. */
import { el, fill } from "../base/dom.js";
import { formatCount, formatCounted, formatDuration } from "../base/format.js";
import { printable } from "../base/names.js";
import { memo } from "../base/util.js";
import { Histogram } from "./histogram.js";

/** @typedef {import("./timed.js").TimedFunction} TimedFunction */

const CAUSE_HEADINGS = ["Extra", "Share", "Calls", "In each", "Typical", "State", "Where"];

/** A dash for none. @param {number} ns */
export function formatTimeSpent(ns) {
  return ns ? formatDuration(ns) : "–";
}

/** @param {TimedFunction} timed */
function figuresOf({ name, calls, unfinished, total_ns, p50_ns, p99_ns, max_ns }) {
  const lengths = Object.entries({ total: total_ns, p50: p50_ns, p99: p99_ns, max: max_ns });
  const parts = [
    formatCounted(calls, "call"),
    ...(unfinished ? [`${formatCount(unfinished)} with no end that was seen`] : []),
    ...(calls > unfinished ? lengths.map(([label, ns]) => `${label} ${formatDuration(ns)}`) : []),
  ];
  return el("p", "figures", el("b", "", printable(name)), ` ${parts.join(" · ")}`);
}

/** @param {import("./timed.js").Cause} cause */
function causeRow(cause) {
  const texts = [
    formatDuration(cause.extra_ns),
    `${Math.round(100 * cause.share)}%`,
    formatCount(cause.calls),
    formatTimeSpent(cause.slow_ns),
    formatTimeSpent(cause.typical_ns),
    cause.state,
  ];
  const where = el("td", { title: cause.frames.map(printable).join("\n") }, printable(cause.where));
  return el("tr", "", ...texts.map((text) => el("td", "", text)), where);
}

/** @param {TimedFunction} timed */
function causesOf({ causes, slow_calls }) {
  if (!causes.length) return [el("p", "", "No call stands out from the typical ones.")];
  const slow = formatCounted(slow_calls, "slow call");
  const headings = el("tr", "", ...CAUSE_HEADINGS.map((text) => el("th", "", text)));
  return [
    el("p", "", `What the ${slow} did that typical ones did not`),
    el("table", "", headings, ...causes.map(causeRow)),
  ];
}

export class Summary {
  element = el("section", "summary");

  /** @param {import("./timed.js").Timed} timed */
  constructor(timed) {
    this.timed = timed;
  }

  #build = memo((/** @type {TimedFunction} */ current) => {
    const histogram = current.calls > current.unfinished ? new Histogram(this.timed) : undefined;
    fill(
      this.element,
      el("div", "", figuresOf(current), histogram?.element),
      histogram && el("div", "causes", ...causesOf(current)),
    );
    return histogram;
  });

  render() {
    this.#build(this.timed.current)?.render();
  }
}
