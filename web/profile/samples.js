/* A recording's samples, and which of them the chosen event, range and threads let through. */
import { readIndexes, readNumbers } from "../base/payload.js";
import { parseRange } from "../base/state.js";
import { lowerBound, memo } from "../base/util.js";
import { Functions } from "../stacks/functions.js";
import { readOmissions } from "../stacks/omissions.js";
import { Stacks, Weights } from "../stacks/stacks.js";
import { LEFT_OUT } from "../stacks/transforms.js";

/**
 * @typedef {object} ProfileFields As src/views/report/output/html.c writes them.
 * @property {{name: string, is_clock: boolean, samples: number}[]} events
 * @property {boolean} weigh_samples
 * @property {boolean} is_from_folded Each sample is then a line, and its period counts samples.
 * @property {import("../stacks/functions.js").FunctionList} functions
 * @property {[pid: number, tid: number, comm: string][]} tasks
 * @property {import("../shell/header.js").Quality} quality
 * @typedef {import("../shell/header.js").PageDocument & import("../stacks/omissions.js").Pruning & ProfileFields} ProfileDocument
 */

/**
 * An entry is what many samples have in common. Samples are in time order.
 * @param {ProfileDocument} page
 */
export async function readSampleColumns(page) {
  const indexes = ["node.parent", "node.function", "entry.event", "entry.task", "entry.node"];
  const [[parents, funcs, event, task, node, instruction, entry], [timeUs, period]] =
    await Promise.all([
      Promise.all([...indexes, "entry.instruction", "sample.entry"].map(readIndexes)),
      Promise.all(["sample.time_us", "sample.period"].map(readNumbers)),
    ]);
  const entries = { event, task, node, instruction };
  const omissionsOf = await readOmissions(page, page.functions.length);
  return { parents, funcs, entries, entry, timeUs, period, omissionsOf };
}

/**
 * @param {Int32Array} keys One for each value, and below `size`.
 * @param {Float64Array} values
 * @param {number} size
 */
function sumBy(keys, values, size) {
  const sums = new Float64Array(size);
  for (let i = 0; i < values.length; i++) sums[keys[i]] += values[i];
  return sums;
}

export class Samples {
  /**
   * @param {import("../base/state.js").State} state
   * @param {ProfileDocument} page
   * @param {Awaited<ReturnType<typeof readSampleColumns>>} columns
   */
  constructor(state, page, { parents, funcs, entries, entry, timeUs, period, omissionsOf }) {
    this.state = state;
    this.omissionsOf = omissionsOf;
    this.page = page;
    this.stacks = new Stacks(new Functions(page.functions), parents, funcs);
    this.entry = entry;
    this.timeUs = timeUs;
    this.period = period;
    this.durationUs = (timeUs.at(-1) ?? 0) + 1;

    this.entries = {
      ...entries,
      node: entries.node.map((node) => this.stacks.renumbered[node]),
      tid: entries.task.map((task) => page.tasks[task][1]),
    };
  }

  get eventIndex() {
    const chosen = this.state.index("event", this.page.events.length);
    return Math.max(0, chosen < 0 ? this.page.events.findIndex((e) => e.samples) : chosen);
  }

  get event() {
    return this.page.events[this.eventIndex] ?? { name: "", is_clock: false, samples: 0 };
  }

  get weighsSamples() {
    if (this.page.is_from_folded) return false;
    const chosen = this.state.index("weight", 2);
    return chosen < 0 ? this.page.weigh_samples : chosen === 1;
  }

  /** In microseconds. */
  get range() {
    return parseRange(this.state.get("range"), this.durationUs);
  }

  /** Empty if all count. */
  get tids() {
    const chosen = this.state.get("threads");
    return new Set(chosen ? chosen.split(".").map(Number) : []);
  }

  #count = memo((/** @type {string} */ _filters) => {
    const { entries, entry, period, timeUs, eventIndex, tids } = this;
    const { from, to } = this.range ?? { from: 0, to: Infinity };
    const periods = new Float64Array(entries.node.length);
    const counts = new Float64Array(entries.node.length);
    const wanted = Uint8Array.from(entries.event, (event, i) =>
      Number(event === eventIndex && (!tids.size || tids.has(entries.tid[i]))),
    );
    for (let i = lowerBound(timeUs, from), end = lowerBound(timeUs, to); i < end; i++) {
      periods[entry[i]] += wanted[entry[i]] * period[i];
      counts[entry[i]] += wanted[entry[i]];
    }
    if (this.page.is_from_folded) counts.set(periods);
    return { counts, periods, weights: this.weighsSamples ? counts : periods };
  });

  /** What each entry has under the filters. */
  byEntry() {
    return this.#count(
      ["event", "weight", "range", "threads"].map((k) => this.state.get(k)).join(),
    );
  }

  #weighInstructions = memo(
    /** @type {(byEntry: ReturnType<Samples["byEntry"]>, nodeOf: Int32Array) => {weights: Float64Array, counts: Float64Array, whole: number}} */
    (byEntry, nodeOf) => {
      const { instruction, node } = this.entries;
      const size = 1 + instruction.reduce((a, b) => Math.max(a, b), 0);
      const [weights, counts] = [byEntry.weights, byEntry.counts].map((values) => {
        const kept = values.map((value, i) => (nodeOf[node[i]] === LEFT_OUT ? 0 : value));
        return sumBy(instruction, kept, size);
      });
      return { weights, counts, whole: weights.reduce((a, b) => a + b) };
    },
  );

  /**
   * By the numbers of instructions. Number 0 has all that is in code which the page lacks.
   * @param {import("../stacks/transforms.js").Transformed} transformed Says which stacks count.
   */
  byInstruction({ nodeOf }) {
    return this.#weighInstructions(this.byEntry(), nodeOf);
  }

  #weigh = memo((/** @type {ReturnType<Samples["byEntry"]>} */ { counts, periods }) => {
    const [weight, other] = (this.weighsSamples ? [counts, periods] : [periods, counts]).map(
      (values) => sumBy(this.entries.node, values, this.stacks.count),
    );
    const omitted = this.range || this.tids.size ? undefined : this.omissionsOf?.(this.eventIndex);
    if (!omitted) return new Weights(this.stacks, weight, other);
    const { samples, period } = omitted;
    const inOrder = this.weighsSamples ? [samples, period] : [period, samples];
    return new Weights(this.stacks, weight, other, inOrder);
  });

  weights() {
    return this.#weigh(this.byEntry());
  }
}
