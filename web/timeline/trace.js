/*
 * A timeline's data. Spans are kept by row, which is one depth of one track. Those of a row do not
 * overlap, so what is in view is found by binary search, however many there are.
 */
import { printable } from "../base/names.js";
import { readIndexes, readNumbers } from "../base/payload.js";
import { lowerBound, memo } from "../base/util.js";
import { Functions } from "../stacks/functions.js";

/**
 * @typedef {object} TrackData
 * @property {string} name
 * @property {number} [pid]
 * @property {number} [tid]
 * @property {boolean} is_counter
 * @property {number} func The function that stands for it at the head of stacks.
 * @property {number} depth
 * @property {number} spans
 * @property {number} marks
 * @property {number} values
 *
 * @typedef {object} TimelineFields As src/views/timeline/output/html.c writes them.
 * @property {"nanoseconds" | "instructions"} time_axis
 * @property {number} length
 * @property {string | null} source
 * @property {boolean} merged The spans come from samples.
 * @property {string[]} warnings
 * @property {TrackData[]} tracks
 * @property {import("../stacks/functions.js").FunctionList} functions
 * @property {[file: string | null, line: number][]} locations From function 1 on.
 * @property {string[]} texts
 * @typedef {import("../shell/header.js").PageDocument & TimelineFields} TimelineDocument
 *
 * @typedef {TrackData & {firstRow: number, firstMark: number, firstValue: number}} Track
 */

/** As in src/views/timeline/timeline.h. */
export const Mark = { INSTANT: 0, ERROR: 1, FLOW_START: 2, FLOW_END: 3 };

export async function readTraceColumns() {
  const wide = ["span.start", "span.length", "mark.time", "mark.flow", "value.time", "value.value"];
  const narrow = ["span.function", "span.depth", "span.inferred", "mark.kind", "mark.text"];
  const [[start, length, time, flow, valueTime, value], [func, depth, inferred, kind, text]] =
    await Promise.all([Promise.all(wide.map(readNumbers)), Promise.all(narrow.map(readIndexes))]);
  return {
    spans: { start, length, func, depth, inferred },
    marks: { time, flow, kind, text },
    values: { time: valueTime, value },
  };
}

/** @typedef {Awaited<ReturnType<typeof readTraceColumns>>} TraceColumns */

export class Trace {
  /**
   * @param {TimelineDocument} page
   * @param {TraceColumns} columns
   */
  constructor(page, { spans, marks, values }) {
    this.page = page;
    this.length = Math.max(1, page.length);
    this.functions = new Functions(page.functions, true);
    this.marks = marks;
    this.values = values;

    let [firstRow, firstMark, firstValue] = [0, 0, 0];
    /** @type {Track[]} */
    this.tracks = page.tracks.map((data) => {
      const track = { ...data, name: printable(data.name), firstRow, firstMark, firstValue };
      firstRow += data.depth;
      firstMark += data.marks;
      firstValue += data.values;
      return track;
    });

    this.count = spans.start.length;
    /** The first span of each row, and then the count. */
    this.rows = new Int32Array(firstRow + 1);
    this.start = new Float64Array(this.count);
    this.end = new Float64Array(this.count);
    this.func = new Int32Array(this.count);
    this.inferred = new Uint8Array(this.count);
    /** -1 for none. A parent precedes its children. */
    this.parent = new Int32Array(this.count);
    this.#sortIntoRows(spans);
    this.flows = this.#pairFlows();
    /** Tracks such as CPUs come first, and repeat the threads' time. Sums begin after them. */
    this.firstSummed = this.rows[this.tracks.find(({ tid }) => tid !== undefined)?.firstRow ?? 0];
  }

  /** @param {TraceColumns["spans"]} spans By track, and then each before those inside it. */
  #sortIntoRows(spans) {
    const rowOf = spans.depth.slice();
    let i = 0;
    for (const { firstRow, spans: count } of this.tracks)
      for (const end = i + count; i < end; i++) this.rows[(rowOf[i] += firstRow) + 1]++;
    for (let row = 1; row < this.rows.length; row++) this.rows[row] += this.rows[row - 1];

    const next = this.rows.slice();
    for (i = 0; i < this.count; i++) {
      const span = next[rowOf[i]]++;
      this.start[span] = spans.start[i];
      this.end[span] = spans.start[i] + spans.length[i];
      this.func[span] = spans.func[i];
      this.inferred[span] = spans.inferred[i];
      this.parent[span] = spans.depth[i] ? next[rowOf[i] - 1] - 1 : -1;
    }
  }

  /** The arrows that have both ends, in order of their start. */
  #pairFlows() {
    const { time, kind, flow } = this.marks;
    /** @type {Map<number, {time: number, track: Track}>[]} */
    const [starts, ends] = [new Map(), new Map()];
    for (const track of this.tracks)
      for (let i = track.firstMark; i < track.firstMark + track.marks; i++)
        if (kind[i] >= Mark.FLOW_START)
          (kind[i] === Mark.FLOW_START ? starts : ends).set(flow[i], { time: time[i], track });
    return [...starts]
      .flatMap(([id, start]) => {
        const end = ends.get(id);
        return end ? [{ start, end }] : [];
      })
      .sort((a, b) => a.start.time - b.start.time);
  }

  /** @param {number} span */
  place(span) {
    const row = lowerBound(this.rows, span + 1) - 1;
    const track = /** @type {Track} */ (
      this.tracks.find(({ firstRow, depth }) => row < firstRow + depth)
    );
    return { row, track, depth: row - track.firstRow };
  }

  /**
   * The first span of a row that ends at `time` or later; past the row if there is none.
   * @param {number} row
   * @param {number} time
   */
  reaching(row, time) {
    return lowerBound(this.end, time, this.rows[row], this.rows[row + 1]);
  }

  /** @param {number} span */
  lengthOf(span) {
    return this.end[span] - this.start[span];
  }

  /** Each span's length without what it calls, and each function's sums over the whole trace. */
  totals = memo(() => {
    const self = this.end.map((end, span) => end - this.start[span]);
    for (let span = 0; span < this.count; span++)
      if (this.parent[span] >= 0) self[this.parent[span]] -= this.lengthOf(span);
    const byFunction = this.functions.names.map(() => ({ count: 0, sum: 0, self: 0, longest: -1 }));
    for (let span = 0; span < this.count; span++) {
      const totals = byFunction[this.func[span]];
      if (!totals.count++ || this.lengthOf(span) > this.lengthOf(totals.longest))
        totals.longest = span;
      totals.sum += this.lengthOf(span);
      if (span >= this.firstSummed) totals.self += self[span];
    }
    return { self, byFunction };
  });

  /** For each span, how many before it match. It tells at once whether any in a run does. */
  matchesBefore = memo((/** @type {Uint8Array} */ matches) => {
    const counts = new Int32Array(this.count + 1);
    for (let span = 0; span < this.count; span++)
      counts[span + 1] = counts[span] + matches[this.func[span]];
    return counts;
  });

  /**
   * The matching span that starts next after span `after`, going round at the end; or -1.
   * @param {Uint8Array} matches
   * @param {number} after
   */
  nextMatch(matches, after) {
    /** @type {(a: number, b: number) => boolean} */
    const precedes = (a, b) => (this.start[a] - this.start[b] || a - b) < 0;
    let [first, next] = [-1, -1];
    for (let span = 0; span < this.count; span++) {
      if (!matches[this.func[span]]) continue;
      if (first < 0 || precedes(span, first)) first = span;
      if (after >= 0 && precedes(after, span) && (next < 0 || precedes(span, next))) next = span;
    }
    return next < 0 ? first : next;
  }
}
