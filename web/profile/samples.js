/* A recording's samples, and which of them the chosen event, range and threads let through. */
import { readIndexes, readNumbers } from "../base/payload.js";
import { parseRange } from "../base/state.js";
import { lowerBound, memo } from "../base/util.js";
import { Functions } from "../stacks/functions.js";
import { Stacks, Weights } from "../stacks/stacks.js";

/**
 * @typedef {object} ProfileFields As src/views/report/output/html.c writes them.
 * @property {{name: string, is_clock: boolean, samples: number}[]} events
 * @property {boolean} weigh_samples
 * @property {import("../stacks/functions.js").FunctionList} functions
 * @property {[pid: number, tid: number, comm: string][]} tasks
 * @property {import("../shell/header.js").Quality} quality
 * @typedef {import("../shell/header.js").PageDocument & ProfileFields} ProfileDocument
 */

/** An entry is what many samples have in common. Samples are in time order. */
export async function readSampleColumns() {
  const indexes = ["node.parent", "node.function", "entry.event", "entry.task", "entry.node"];
  const [[parents, funcs, event, task, node, instruction, entry], [timeUs, period]] =
    await Promise.all([
      Promise.all([...indexes, "entry.instruction", "sample.entry"].map(readIndexes)),
      Promise.all(["sample.time_us", "sample.period"].map(readNumbers)),
    ]);
  return { parents, funcs, entries: { event, task, node, instruction }, entry, timeUs, period };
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
  constructor(state, page, { parents, funcs, entries, entry, timeUs, period }) {
    this.state = state;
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
    return { counts, periods, weights: this.weighsSamples ? counts : periods };
  });

  /** What each entry has under the filters. */
  byEntry() {
    return this.#count(
      ["event", "weight", "range", "threads"].map((k) => this.state.get(k)).join(),
    );
  }

  #weighInstructions = memo((/** @type {ReturnType<Samples["byEntry"]>} */ byEntry) => {
    const { instruction } = this.entries;
    const size = 1 + instruction.reduce((a, b) => Math.max(a, b), 0);
    const [weights, counts] = [byEntry.weights, byEntry.counts].map((values) =>
      sumBy(instruction, values, size),
    );
    return { weights, counts, whole: this.weights().whole.total };
  });

  /** By the numbers of instructions. Number 0 has all that is in code which the page lacks. */
  byInstruction() {
    return this.#weighInstructions(this.byEntry());
  }

  #weigh = memo((/** @type {ReturnType<Samples["byEntry"]>} */ { counts, periods }) => {
    const [weight, other] = (this.weighsSamples ? [counts, periods] : [periods, counts]).map(
      (values) => sumBy(this.entries.node, values, this.stacks.count),
    );
    return new Weights(this.stacks, weight, other);
  });

  weights() {
    return this.#weigh(this.byEntry());
  }
}
