/* The chosen call on its timeline. */
import { el, fill } from "../base/dom.js";
import { formatDuration } from "../base/format.js";
import { memo } from "../base/util.js";
import { TIMELINE_HINT, TIMELINE_KEYS, TimelineView } from "../timeline/timeline_view.js";
import { Viewport } from "../timeline/viewport.js";
import { traceOfCall } from "./call_trace.js";

export class CallView {
  id = "timeline";
  title = "Timeline";
  hint = TIMELINE_HINT;
  keys = TIMELINE_KEYS;
  element = el("div", { className: "one-call", tabIndex: -1 });
  sidebar = { element: el("div", "holder"), render: () => {} };
  #caption = el("span", "found");
  tools = [{ element: this.#caption, render: () => {} }];

  /** @param {import("./timed.js").Timed} timed */
  constructor(timed) {
    this.timed = timed;
  }

  #build = memo((/** @type {import("./timed.js").Call | undefined} */ call) => {
    const { timed } = this;
    const view = call && new TimelineView(new Viewport(timed.state, traceOfCall(timed, call)));
    if (view) view.element.autofocus = true;
    const absence = el("p", "empty", "None of the calls that are listed has such a length.");
    fill(this.element, view?.element ?? absence);
    fill(this.sidebar.element, view?.sidebar.element);
    this.#caption.textContent = call
      ? `A call of ${formatDuration(call.duration_ns)}, at ${(call.start_ns / 1e9).toFixed(6)}`
      : "";
    return view;
  });

  nextMatch() {
    this.#build(this.timed.call)?.nextMatch();
  }

  render() {
    const view = this.#build(this.timed.call);
    view?.sidebar.render();
    view?.render();
  }
}
