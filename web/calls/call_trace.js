/* One call as a trace: its waits as they were measured, and between them its samples. */
import { Trace } from "../timeline/trace.js";

/** @typedef {{node: number, start: number}} Piece It lasts until the next. */

/**
 * The time between two waits is divided among its samples, halfway from one to the next.
 * @param {import("./timed.js").TimedFunction} timed
 * @param {import("./timed.js").Call} call
 */
function piecesOf(timed, call) {
  const end = Math.min(call.cut_ns ?? Infinity, call.duration_ns);
  /** @type {Piece[]} */
  const pieces = [];
  let runStart = 0;
  /** @type {number | undefined} */
  let lastSample;
  /** @param {number} time */
  const endRun = (time) => {
    if (lastSample === undefined && time > runStart)
      pieces.push({ node: timed.unsampled_node, start: runStart });
    lastSample = undefined;
  };
  for (const [node, time, length] of call.moments) {
    const start = Math.max(time, runStart);
    if (start >= end) break;
    if (length) {
      endRun(start);
      pieces.push({ node, start });
      runStart = start + length;
    } else {
      pieces.push({ node, start: lastSample === undefined ? runStart : (lastSample + start) / 2 });
      lastSample = start;
    }
  }
  endRun(end);
  if (end < call.duration_ns) pieces.push({ node: timed.unkept_node, start: end });
  return pieces;
}

/**
 * Neighbours share the spans of the frames that they have in common.
 * @param {import("../stacks/stacks.js").Stacks} stacks
 * @param {Piece[]} pieces
 * @param {number} end
 */
function spansOf(stacks, pieces, end) {
  /** @type {{node: number, depth: number, start: number, end: number}[]} */
  const spans = [];
  /** @type {typeof spans} */
  const open = [];
  for (const { node: leaf, start } of pieces) {
    const path = [];
    for (let node = stacks.renumbered[leaf]; node; node = stacks.parent[node]) path.unshift(node);
    let depth = 0;
    while (depth < path.length && open[depth]?.node === path[depth]) depth++;
    for (const span of open.splice(depth)) span.end = start;
    for (; depth < path.length; depth++)
      spans.push((open[depth] = { node: path[depth], depth, start, end }));
  }
  return spans;
}

/**
 * @param {import("./timed.js").Timed} timed
 * @param {import("./timed.js").Call} call
 */
export function traceOfCall({ page, stacks, current }, call) {
  const spans = spansOf(stacks, piecesOf(current, call), call.duration_ns);
  const depth = spans.reduce((most, span) => Math.max(most, span.depth + 1), 0);
  const counts = { depth, spans: spans.length, marks: 0, values: 0 };
  const [none, noIndexes] = [new Float64Array(), new Int32Array()];
  return new Trace(
    {
      ...page,
      time_axis: "nanoseconds",
      length: call.duration_ns,
      source: null,
      merged: true,
      tracks: [{ name: call.comm, tid: call.tid, is_counter: false, func: 0, ...counts }],
      locations: page.functions.map(() => [null, 0]),
      texts: [],
    },
    {
      spans: {
        start: Float64Array.from(spans, ({ start }) => start),
        length: Float64Array.from(spans, ({ start, end }) => end - start),
        func: Int32Array.from(spans, ({ node }) => stacks.func[node]),
        depth: Int32Array.from(spans, (span) => span.depth),
        inferred: new Int32Array(spans.length),
      },
      marks: { time: none, flow: none, kind: noIndexes, text: noIndexes },
      values: { time: none, value: none },
    },
  );
}
