/* Draws one frame of a timeline. The work is bounded by the pixels, not by the spans. */
import { NARROWEST_LABEL_PX, drawName } from "../base/canvas.js";
import { formatCount } from "../base/format.js";
import { palette } from "../base/palette.js";
import { clamp, getOrAdd, lowerBound } from "../base/util.js";
import { Mark } from "./trace.js";

/**
 * @typedef {import("./trace.js").Track} Track
 * @typedef {{track: Track, top: number, height: number, folded: boolean}} Lane
 *
 * @typedef {object} Box
 * @property {number} left
 * @property {number} size
 * @property {number} y
 * @property {number} func
 * @property {boolean} crowded It stands for spans that are too narrow to draw.
 * @property {boolean} dimmed The search matches none of them.
 * @property {boolean} isVague Its edges are not those of one call.
 */

export const HEADING_PX = 24;
export const SPAN_PX = 18;
export const COUNTER_PX = 44;
/** Spans that share a cell of this width are drawn as one. */
const CELL_PX = 2;
const VAGUE_INK = 0.6;
const FEW_ARROWS = 20;
const MOST_ARROWS = 400;

export class Painter {
  /**
   * @param {CanvasRenderingContext2D} context
   * @param {import("./viewport.js").Viewport} viewport
   * @param {number} width
   * @param {number} top The part of the lanes that is in view.
   * @param {number} bottom
   */
  constructor(context, viewport, width, top, bottom) {
    this.context = context;
    this.trace = viewport.trace;
    this.range = viewport.range;
    this.matches = viewport.matches;
    this.width = width;
    this.top = top;
    this.bottom = bottom;
    this.scale = width / (this.range.to - this.range.from);
    this.colours = palette();
  }

  /** @param {number} time */
  #x(time) {
    return clamp((time - this.range.from) * this.scale, -CELL_PX, this.width + CELL_PX);
  }

  /** @param {number} x */
  #time(x) {
    return this.range.from + x / this.scale;
  }

  /** @param {Lane} lane */
  lane(lane) {
    const { context, colours } = this;
    const { track, top, folded } = lane;
    if (top > this.bottom || top + lane.height < this.top) return;
    const body = top + HEADING_PX;
    if (!folded && track.is_counter) this.#counter(track, body);
    const first = Math.max(0, Math.floor((this.top - body) / SPAN_PX));
    const end = folded ? 0 : Math.min(track.depth, (this.bottom - body) / SPAN_PX);
    /** @type {Box[]} */
    const boxes = [];
    for (let depth = first; depth < end; depth++)
      this.#addBoxes(boxes, track.firstRow + depth, body + depth * SPAN_PX);
    this.#fill(boxes);
    this.#name(boxes);

    context.fillStyle = colours.raised;
    context.fillRect(0, top, this.width, HEADING_PX - 2);
    context.fillStyle = colours.line;
    context.fillRect(0, top, this.width, 1);
    this.#marks(lane);
    const title = `${folded ? "▸" : "▾"}  ${track.name}`;
    context.fillStyle = colours.text;
    context.fillText(title, 8, top + HEADING_PX / 2);
    context.fillStyle = colours.muted;
    context.fillText(
      track.pid === track.tid ? `${track.tid ?? ""}` : `${track.tid} in process ${track.pid}`,
      16 + context.measureText(title).width,
      top + HEADING_PX / 2,
    );
  }

  /**
   * The spans of a row that are in view. Those too narrow to tell apart make one box, which goes by
   * the function in its middle, and such boxes of one function are joined.
   * @param {Box[]} boxes
   * @param {number} row
   * @param {number} y
   */
  #addBoxes(boxes, row, y) {
    const { start, end, func, rows, inferred } = this.trace;
    const matchesBefore = this.matches && this.trace.matchesBefore(this.matches);
    /** @type {Box | undefined} */
    let last;
    let span = this.trace.reaching(row, this.range.from);
    for (let next; span < rows[row + 1] && start[span] <= this.range.to; span = next) {
      const exactLeft = this.#x(start[span]);
      const crowded = this.#x(end[span]) - exactLeft < CELL_PX;
      next = span + 1;
      if (crowded) next = lowerBound(end, this.#time(exactLeft + CELL_PX), next, rows[row + 1]);
      const middle = lowerBound(end, (start[span] + end[next - 1]) / 2, span, next - 1);
      // Edges within a pixel would show as stripes between spans that touch.
      const left = Math.round(exactLeft);
      const right = Math.max(left + 1, Math.round(this.#x(end[next - 1])));
      const dimmed = Boolean(matchesBefore && matchesBefore[next] === matchesBefore[span]);
      const touches = last && last.left + last.size >= left;
      if (
        crowded &&
        touches &&
        last?.crowded &&
        last.func === func[middle] &&
        last.dimmed === dimmed
      ) {
        last.size = right - last.left;
        continue;
      }
      const isVague = crowded || Boolean(inferred[span]);
      last = { left, size: right - left, y, func: func[middle], crowded, dimmed, isVague };
      boxes.push(last);
    }
  }

  /**
   * Changing colour costs more than filling a box, so those of one colour are filled together.
   * @param {Box[]} boxes
   */
  #fill(boxes) {
    const { context, colours, matches } = this;
    /** @type {Map<string, Box[]>} */
    const byColour = new Map();
    for (const box of boxes) {
      const colour =
        matches && box.crowded ? colours.accent : this.trace.functions.colour(box.func, colours);
      getOrAdd(byColour, box.dimmed ? colours.faint : colour, () => []).push(box);
    }
    for (const [colour, group] of byColour) {
      context.fillStyle = colour;
      for (const { left, size, y, crowded } of group)
        context.fillRect(left, y, size > 4 && !crowded ? size - 1 : size, SPAN_PX - 1);
    }
  }

  /** @param {Box[]} boxes */
  #name(boxes) {
    const { context, colours, matches } = this;
    for (const { left, size, y, func, crowded, dimmed, isVague } of boxes) {
      if (size < NARROWEST_LABEL_PX || (crowded && matches && !dimmed)) continue;
      const name = this.trace.functions.names[func];
      context.globalAlpha = dimmed || isVague ? VAGUE_INK : 1;
      drawName(context, name, left + 1, y + SPAN_PX / 2, size - 1, colours.text);
    }
    context.globalAlpha = 1;
  }

  /**
   * Steps that hold each value until the next. A pixel shows the highest that falls in it.
   * @param {Track} track
   * @param {number} y
   */
  #counter(track, y) {
    const { context, colours } = this;
    const { time, value } = this.trace.values;
    const end = track.firstValue + track.values;
    const peaks = new Float64Array(Math.ceil(this.width));
    let i = lowerBound(time, this.range.from, track.firstValue, end);
    for (let x = 0; x < peaks.length; x++) {
      peaks[x] = i > track.firstValue ? value[i - 1] : 0;
      for (; i < end && time[i] <= this.#time(x + 1); i++) peaks[x] = Math.max(peaks[x], value[i]);
    }
    const highest = Math.max(...peaks);
    context.fillStyle = colours.varied(14);
    peaks.forEach((peak, x) =>
      context.fillRect(x, y + COUNTER_PX, 1, (-COUNTER_PX * peak) / highest),
    );
    context.fillStyle = colours.text;
    context.fillText(`up to ${formatCount(highest)}`, 8, y + 8);
  }

  /** An error is a line through the lane, and is never hidden by other marks. @param {Lane} lane */
  #marks({ track, top, height }) {
    const { context, colours } = this;
    const { time, kind } = this.trace.marks;
    const end = track.firstMark + track.marks;
    const lastX = [-Infinity, -Infinity];
    let i = lowerBound(time, this.range.from, track.firstMark, end);
    for (; i < end && time[i] <= this.range.to; i++) {
      const x = Math.min(this.#x(time[i]), this.width - CELL_PX);
      const isError = kind[i] === Mark.ERROR;
      if (x < lastX[+isError] + CELL_PX) continue;
      lastX[+isError] = x;
      context.fillStyle = isError ? colours.bad : colours.accent;
      if (isError) context.fillRect(x, top, CELL_PX, height);
      else context.fillRect(x, top + HEADING_PX - 8, CELL_PX, 6);
    }
  }

  /**
   * Returns how many were left out, because so many would hide everything.
   * @param {Map<Track, Lane>} lanes
   */
  arrows(lanes) {
    const { context, range } = this;
    const inView = this.trace.flows.filter(
      ({ start, end }) => start.time <= range.to && end.time >= range.from,
    );
    if (inView.length > MOST_ARROWS) return inView.length;
    context.strokeStyle = context.fillStyle = this.colours.accent;
    context.globalAlpha = inView.length > FEW_ARROWS ? 0.35 : 1;
    for (const { start, end } of inView) {
      const [x0, x1] = [start, end].map(({ time }) => (time - range.from) * this.scale);
      const [y0, y1] = [start, end].map(({ track }) => (lanes.get(track)?.top ?? 0) + HEADING_PX);
      const angle = Math.atan2(y1 - y0, x1 - x0);
      context.beginPath();
      context.moveTo(x0, y0);
      context.lineTo(x1, y1);
      context.stroke();
      context.beginPath();
      context.moveTo(x1, y1);
      context.arc(x1, y1, 8, angle + Math.PI - 0.4, angle + Math.PI + 0.4);
      context.fill();
    }
    context.globalAlpha = 1;
    return 0;
  }

  /**
   * @param {number} span
   * @param {number} y
   */
  outline(span, y) {
    const left = this.#x(this.trace.start[span]);
    this.context.strokeStyle = this.colours.text;
    this.context.lineWidth = 2;
    this.context.strokeRect(left, y, this.#x(this.trace.end[span]) - left, SPAN_PX - 1);
  }
}
