/* The timed functions, and which function, which of its lengths and which call the state chooses. */
import { parseRange } from "../base/state.js";
import { memo } from "../base/util.js";
import { Functions } from "../stacks/functions.js";
import { Stacks, Weights } from "../stacks/stacks.js";

/**
 * @typedef {object} Cause
 * @property {string[]} frames
 * @property {string} where
 * @property {string} state
 * @property {number} share
 * @property {number} extra_ns
 * @property {number} calls
 * @property {number} slow_ns
 * @property {number} typical_ns
 *
 * @typedef {object} Call
 * @property {number} tid
 * @property {string} comm
 * @property {number} start_ns
 * @property {number} duration_ns
 * @property {number} running_ns
 * @property {number} waiting_ns
 * @property {number} preempted_ns
 * @property {string[]} arguments
 * @property {Cause[]} causes
 * @property {[node: number, start: number, length: number][]} moments As in src/views/calls/calls.h.
 * @property {number} [cut_ns] From then on, its moments were not kept.
 *
 * @typedef {object} Band As in src/views/calls/bands.h.
 * @property {number} from_ns
 * @property {number} calls
 * @property {number} total_ns
 * @property {number} short_ns
 * @property {number} unkept_ns
 *
 * @typedef {object} TimedFunction
 * @property {string} name
 * @property {number} calls
 * @property {number} unfinished
 * @property {number} total_ns
 * @property {number} p50_ns
 * @property {number} p99_ns
 * @property {number} max_ns
 * @property {number} slow_calls
 * @property {Cause[]} causes
 * @property {number} unsampled_node
 * @property {number} unkept_node
 * @property {Band[]} bands
 * @property {number} end_ns Of the last band.
 * @property {[band: number, node: number, time: number, sampled: number][]} shares
 * @property {Call[]} slowest
 *
 * @typedef {object} CallsFields As src/views/calls/output/html.c writes them.
 * @property {string} method
 * @property {number} probe_cost_ns
 * @property {number} watched_share
 * @property {import("../shell/header.js").Quality} quality
 * @property {string[]} warnings
 * @property {TimedFunction[]} timed
 * @property {import("../stacks/functions.js").FunctionList} functions
 * @typedef {import("../shell/header.js").PageDocument & CallsFields} CallsDocument
 */

export class Timed {
  /**
   * @param {import("../base/state.js").State} state
   * @param {CallsDocument} page
   * @param {Int32Array} parents
   * @param {Int32Array} funcs
   */
  constructor(state, page, parents, funcs) {
    this.state = state;
    this.page = page;
    this.stacks = new Stacks(new Functions(page.functions), parents, funcs);
  }

  get index() {
    return Math.max(0, this.state.index("timed", this.page.timed.length));
  }

  get current() {
    return this.page.timed[this.index];
  }

  /** The bands that are chosen. */
  get range() {
    const count = this.current.bands.length;
    const { from, to } = parseRange(this.state.get("lengths"), count) ?? { from: 0, to: count };
    return { from: Math.floor(from), to: Math.ceil(to) };
  }

  /** The duration at which a band starts, or the last one ends. @param {number} band */
  edge(band) {
    return this.current.bands[band]?.from_ns ?? this.current.end_ns;
  }

  /** Over the chosen bands. @param {keyof Band} key */
  sum(key) {
    const { from, to } = this.range;
    return this.current.bands.slice(from, to).reduce((sum, band) => sum + band[key], 0);
  }

  /** The listed calls in those. */
  get listed() {
    const [least, limit] = [this.edge(this.range.from), this.edge(this.range.to)];
    return this.current.slowest.filter(({ duration_ns: ns }) => ns >= least && ns < limit);
  }

  /** @returns {Call | undefined} */
  get call() {
    const { slowest } = this.current;
    return slowest[this.state.index("call", slowest.length)] ?? this.listed[0];
  }

  /** The short calls of all the bands share their samples, since a sample lengthens its call. */
  #weigh = memo(
    /** @type {(timed: TimedFunction, from: number, to: number) => Weights} */
    (timed, from, to) => {
      const { count, renumbered } = this.stacks;
      const self = new Float64Array(count);
      const shares = timed.shares.filter(([band]) => band >= from && band < to);
      const allSampled = shares.reduce((sum, [, , , sampled]) => sum + sampled, 0);
      const short = this.sum("short_ns");
      for (const [, node, time, sampled] of shares)
        self[renumbered[node]] += time + (sampled && (short * sampled) / allSampled);
      self[renumbered[timed.unsampled_node]] = allSampled ? 0 : short;
      self[renumbered[timed.unkept_node]] = this.sum("unkept_ns");
      const calls = this.sum("calls") || 1;
      const perCall = self.map((time) => time / calls);
      return new Weights(this.stacks, self, perCall);
    },
  );

  /** The time of the chosen calls, in all and in each. */
  weights() {
    return this.#weigh(this.current, this.range.from, this.range.to);
  }
}
