/* The timeline: a lane for each track, which pans, zooms and folds. */
import { beginDrawing, onResize } from "../base/canvas.js";
import { bindDrag, bindKeys, el, pointIn } from "../base/dom.js";
import { formatCount } from "../base/format.js";
import { printable } from "../base/names.js";
import { palette } from "../base/palette.js";
import { bindTooltip } from "../base/tooltip.js";
import { clamp, lowerBound, memo } from "../base/util.js";
import { COUNTER_PX, HEADING_PX, Painter, SPAN_PX } from "./painter.js";
import { SpanDetails } from "./span_details.js";

/** @typedef {import("./painter.js").Lane} Lane */

const LANE_GAP_PX = 6;
const SHALLOW_DEPTH = 4;
const MINOR_SHARE = 0.01;
const REACH_PX = 3;
const KEY_ZOOM = 1.3;
const KEY_PAN = 0.1;
const WHEEL_PX_TO_DOUBLE = 150;

export const TIMELINE_HINT = "Drag to pan; Ctrl and the wheel, or W and S, to zoom";
/** @type {[string, string][]} */
export const TIMELINE_KEYS = [
  ["w s, Ctrl + wheel", "Zoom in and out"],
  ["a d, drag", "Pan"],
  ["Arrows", "Select a neighbour, the caller or the first callee"],
  ["Enter, double click", "Zoom to the span"],
  ["n", "Go to the next match"],
  ["0", "Show everything"],
];

export class TimelineView {
  id = "timeline";
  title = "Timeline";
  hint = TIMELINE_HINT;
  keys = TIMELINE_KEYS;

  #canvas = el("canvas");
  #extent = el("div", "", this.#canvas);
  /** The fraction of the width at which the pointer is, which keys zoom around. */
  #pointer = 0.5;

  #layOut = memo((/** @type {string} */ toggledText) => {
    const toggled = new Set(toggledText.split("."));
    let bottom = this.viewport.ruler.height;
    const lanes = this.trace.tracks.map((track, index) => {
      const body = (track.is_counter ? COUNTER_PX : track.depth * SPAN_PX) + LANE_GAP_PX;
      const isFolded = toggled.has(`${index}`) !== this.#startsFolded(track);
      const height = HEADING_PX + (isFolded ? 0 : body);
      return { track, top: (bottom += height) - height, height, folded: isFolded };
    });
    this.#extent.style.height = `${bottom}px`;
    return new Map(lanes.map((lane) => [lane.track, lane]));
  });

  /**
   * A thread that did next to nothing would push the others out of view.
   * @param {import("./trace.js").Track} track
   */
  #startsFolded({ tid }) {
    const thread = this.#threads().get(tid);
    return Boolean(
      thread && thread.depth > SHALLOW_DEPTH && thread.spans < MINOR_SHARE * this.trace.count,
    );
  }

  #threads = memo(() => {
    const threads = this.trace.tracks.filter((each) => each.tid !== undefined && !each.is_counter);
    const unfolds = threads.some(({ spans }) => spans >= MINOR_SHARE * this.trace.count);
    return new Map(unfolds ? threads.map((track) => [track.tid, track]) : []);
  });

  /** @param {import("./viewport.js").Viewport} viewport */
  constructor(viewport) {
    this.viewport = viewport;
    this.trace = viewport.trace;
    this.sidebar = new SpanDetails(viewport);
    const properties = { className: "canvas-view", tabIndex: 0, role: "application" };
    this.element = el("div", { ...properties, ariaLabel: this.title }, this.#extent);
    this.element.onscroll = () => this.#draw();
    onResize(this.element, () => this.#draw());
    this.#bindPointer();
    bindKeys(this.element, {
      w: () => viewport.zoom(1 / KEY_ZOOM, this.#pointer),
      s: () => viewport.zoom(KEY_ZOOM, this.#pointer),
      a: () => viewport.pan(-KEY_PAN),
      d: () => viewport.pan(KEY_PAN),
      0: () => viewport.state.set({ range: "" }),
      n: () => this.nextMatch(),
      Enter: () => viewport.focus(viewport.selected),
      ArrowLeft: () => this.#move(-1, 0),
      ArrowRight: () => this.#move(1, 0),
      ArrowUp: () => this.#move(0, -1),
      ArrowDown: () => this.#move(0, 1),
    });
  }

  #bindPointer() {
    const { viewport, element } = this;
    bindTooltip(this.#canvas, (event) => this.#describe(event));
    this.#canvas.onpointermove = (event) => {
      this.#pointer = pointIn(element, event).x / element.clientWidth;
    };
    this.#canvas.ondblclick = (event) => viewport.focus(this.#hit(event).span);
    bindDrag(
      this.#canvas,
      (last) => (move) => {
        element.scrollTop += last.y - move.y;
        viewport.pan((last.x - move.x) / element.clientWidth);
        last = move;
      },
      (down) => this.#click(down),
    );
    this.#canvas.onwheel = (event) => {
      const { deltaX, deltaY } = event;
      const fraction = pointIn(element, event).x / element.clientWidth;
      if (event.ctrlKey || event.metaKey)
        viewport.zoom(2 ** (deltaY / WHEEL_PX_TO_DOUBLE), fraction);
      else if (event.shiftKey || Math.abs(deltaX) > Math.abs(deltaY))
        viewport.pan((deltaX || deltaY) / element.clientWidth);
      else return;
      event.preventDefault();
    };
  }

  get #lanes() {
    return this.#layOut(this.viewport.state.get("toggled"));
  }

  nextMatch() {
    const { matches, selected } = this.viewport;
    if (matches) this.viewport.focus(this.trace.nextMatch(matches, selected));
  }

  /**
   * @param {number} along Spans within the row.
   * @param {number} down Rows.
   */
  #move(along, down) {
    const { trace, viewport } = this;
    const { selected } = viewport;
    if (!trace.count) return;
    if (selected < 0) return viewport.select(0);
    if (down < 0) return viewport.select(trace.parent[selected]);
    const { row } = trace.place(selected);
    const [first, end] = [trace.rows[row + down], trace.rows[row + down + 1]];
    if (!down) return viewport.select(clamp(selected + along, first, end - 1));
    const child = lowerBound(trace.parent, selected, first, end ?? first);
    if (trace.parent[child] === selected) viewport.select(child);
  }

  /** @param {MouseEvent} event */
  #hit(event) {
    const { trace } = this;
    const { x, y } = pointIn(this.#extent, event);
    const { from, to } = this.viewport.range;
    const perPixel = (to - from) / this.element.clientWidth;
    const [time, reach] = [from + x * perPixel, REACH_PX * perPixel];
    const lane = [...this.#lanes.values()].find(({ top, height }) => y >= top && y < top + height);
    const depth = lane ? Math.floor((y - lane.top - HEADING_PX) / SPAN_PX) : -1;
    let span = -1;
    if (lane && depth >= 0 && depth < lane.track.depth) {
      const row = lane.track.firstRow + depth;
      const next = trace.reaching(row, time);
      const gaps = [next, next - 1]
        .filter((each) => each >= trace.rows[row] && each < trace.rows[row + 1])
        .map((each) => ({ each, gap: Math.max(trace.start[each] - time, time - trace.end[each]) }));
      span = gaps.sort((a, b) => a.gap - b.gap).find(({ gap }) => gap < reach)?.each ?? -1;
    }
    return { lane, onHeading: depth < 0, span, time, reach };
  }

  /** @param {MouseEvent} event */
  #click(event) {
    const { state } = this.viewport;
    const { lane, onHeading, span } = this.#hit(event);
    if (span >= 0) return this.viewport.select(span);
    if (!lane || !onHeading) return state.adjust({ span: "", function: "" });
    this.#toggle(lane);
  }

  /** The state lists the lanes that are not as they began. @param {Lane} lane */
  #toggle({ track }) {
    const { state } = this.viewport;
    const toggled = new Set(state.get("toggled").split(".").filter(Boolean));
    const index = `${this.trace.tracks.indexOf(track)}`;
    if (!toggled.delete(index)) toggled.add(index);
    state.adjust({ toggled: [...toggled].join(".") });
  }

  /** @param {MouseEvent} event */
  #describe(event) {
    const { marks, values, page } = this.trace;
    const { lane, onHeading, span, time, reach } = this.#hit(event);
    if (span >= 0) return this.sidebar.describe(span);
    if (!lane) return undefined;
    const { track } = lane;
    if (track.is_counter && !onHeading) {
      const next = lowerBound(values.time, time, track.firstValue, track.firstValue + track.values);
      if (next === track.firstValue) return undefined;
      return [el("b", "", formatCount(values.value[next - 1])), " ", track.name];
    }
    const end = track.firstMark + track.marks;
    const mark = lowerBound(marks.time, time - reach, track.firstMark, end);
    if (mark === end || marks.time[mark] > time + reach) return undefined;
    const when = this.viewport.ruler.label(marks.time[mark], 1);
    return [el("b", "", printable(page.texts[marks.text[mark]])), " at ", when];
  }

  /** Nothing if its lane is folded. @param {number} span */
  #topOf(span) {
    if (span < 0) return undefined;
    const { track, depth } = this.trace.place(span);
    const lane = this.#lanes.get(track);
    return lane && !lane.folded ? lane.top + HEADING_PX + depth * SPAN_PX : undefined;
  }

  #reveal = memo((/** @type {number} */ span) => {
    const lane = span < 0 ? undefined : this.#lanes.get(this.trace.place(span).track);
    if (lane?.folded) this.#toggle(lane);
    const top = this.#topOf(span);
    if (top === undefined) return;
    const { scrollTop, clientHeight } = this.element;
    const highest = top - this.viewport.ruler.height;
    this.element.scrollTop = clamp(scrollTop, top + SPAN_PX - clientHeight, highest);
  });

  render() {
    this.#reveal(this.viewport.selected);
    this.#draw();
  }

  #draw() {
    const lanes = this.#lanes;
    const { clientWidth: width, clientHeight: height, scrollTop } = this.element;
    const { ruler, range, selected } = this.viewport;
    const context = beginDrawing(this.#canvas, width, height);
    ruler.draw(context, range, width, height);

    context.save();
    context.rect(0, ruler.height, width, height);
    context.clip();
    context.translate(0, -scrollTop);
    const painter = new Painter(context, this.viewport, width, scrollTop, scrollTop + height);
    for (const lane of lanes.values()) painter.lane(lane);
    const hidden = painter.arrows(lanes);
    const top = this.#topOf(selected);
    if (top !== undefined) painter.outline(selected, top);
    context.restore();

    context.fillStyle = palette().muted;
    if (!lanes.size) context.fillText("The timeline is empty.", 16, ruler.height + 24);
    context.textAlign = "right";
    if (hidden)
      context.fillText(
        `Zoom in to see ${formatCount(hidden)} arrows`,
        width - 8,
        ruler.height + 12,
      );
  }
}
