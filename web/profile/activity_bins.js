/* Each thread's samples, added up by slice of time and kind of code. */
import { printable } from "../base/names.js";
import { Kind } from "../base/palette.js";
import { getOrAdd } from "../base/util.js";

/** @typedef {import("./samples.js").Samples} Samples */

/** A layer for each kind of code, and on top one for what is not highlighted. */
export const FAINT_LAYER = Kind.GROUP;
export const LAYERS = FAINT_LAYER + 1;

const MOST_TRACKS = 100;

// A thread whose ID was used before has a multiple of this added to it.
const ID_LIMIT = 2 ** 23;
// Time that no known thread used has an ID of -1, which means nothing to a reader.
const shownId = (/** @type {number} */ id) => (id < 0 ? "" : `${id % ID_LIMIT}`);

/**
 * @typedef {{name: string, id: string, tids: number[]}} Threads What one label chooses.
 * @typedef {Threads & {weight: number, process?: Threads}} Track
 */

/**
 * A track for each thread that has samples of the event, busiest first. The least busy share one.
 * @param {Samples} samples
 * @returns {Track[]}
 */
export function threadTracks(samples) {
  const { entries, entry, period, eventIndex, weighsSamples } = samples;
  const byTask = new Float64Array(samples.page.tasks.length);
  const lastSample = new Int32Array(byTask.length).fill(-1);
  for (let i = 0; i < entry.length; i++) {
    if (entries.event[entry[i]] !== eventIndex) continue;
    byTask[entries.task[entry[i]]] += weighsSamples ? 1 : period[i];
    lastSample[entries.task[entry[i]]] = i;
  }

  /** @type {Map<number, Threads>} A process goes by its first thread, if that has samples. */
  const byPid = new Map();
  /** @type {Map<number, Track>} A thread goes by its last name. */
  const byTid = new Map();
  const sampled = [...byTask.keys()].filter((task) => lastSample[task] >= 0);
  for (const task of sampled.sort((a, b) => lastSample[a] - lastSample[b])) {
    const [pid, tid, comm] = samples.page.tasks[task];
    const name = printable(comm);
    const process = getOrAdd(byPid, pid, () => ({ name: "process", id: shownId(pid), tids: [] }));
    if (tid === pid) process.name = name;
    if (!byTid.has(tid)) process.tids.push(tid);
    const weight = (byTid.get(tid)?.weight ?? 0) + byTask[task];
    byTid.set(tid, { name, id: shownId(tid), tids: [tid], weight, process });
  }

  const tracks = [...byTid.values()].sort((a, b) => b.weight - a.weight);
  if (tracks.length <= MOST_TRACKS) return tracks;
  const rest = tracks.splice(MOST_TRACKS - 1);
  const weight = rest.reduce((sum, track) => sum + track.weight, 0);
  const tids = rest.flatMap((track) => track.tids);
  return [...tracks, { name: `${rest.length} other threads`, id: "", tids, weight }];
}

/**
 * Heights from 0 to 1, by track, then slice, then layer. For a clock, 1 is all of one CPU; for
 * another event it is the busiest slice.
 * @param {Samples} samples
 * @param {Track[]} tracks
 * @param {number} slices
 * @param {Uint8Array} highlighted By stack.
 */
export function binSamples(samples, tracks, slices, highlighted) {
  const { entries, entry, period, timeUs, stacks, eventIndex, weighsSamples } = samples;
  const trackOf = new Map(tracks.flatMap(({ tids }, track) => tids.map((tid) => [tid, track])));
  const places = entries.node.map((node, i) => {
    if (entries.event[i] !== eventIndex) return -1;
    const layer = highlighted[node] ? stacks.functions.kinds[stacks.func[node]] : FAINT_LAYER;
    return (trackOf.get(entries.tid[i]) ?? 0) * slices * LAYERS + layer;
  });

  const bins = new Float32Array(tracks.length * slices * LAYERS);
  const slicesPerUs = slices / samples.durationUs;
  const isClock = samples.event.is_clock;
  for (let i = 0; i < entry.length; i++) {
    const place = places[entry[i]];
    if (place < 0) continue;
    const end = timeUs[i] * slicesPerUs;
    if (!isClock) {
      bins[place + Math.floor(end) * LAYERS] += weighsSamples ? 1 : period[i];
      continue;
    }
    // The sample stands for the time before it, and spreading it over that avoids false stripes.
    const start = Math.max(0, end - (period[i] / 1e3) * slicesPerUs);
    for (let slice = Math.floor(start); slice < end; slice++)
      bins[place + slice * LAYERS] += Math.min(end, slice + 1) - Math.max(start, slice);
  }

  const sums = Float32Array.from({ length: bins.length / LAYERS }, (_, i) =>
    bins.subarray(i * LAYERS, (i + 1) * LAYERS).reduce((a, b) => a + b),
  );
  const full = isClock ? 1 : sums.reduce((a, b) => Math.max(a, b), 0) || 1;
  return bins.map((value, i) => value / Math.max(full, sums[Math.floor(i / LAYERS)]));
}
