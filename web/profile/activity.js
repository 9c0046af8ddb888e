/* What each thread did over time. A range or a thread that is chosen here filters every view. */
import { beginDrawing, onResize } from "../base/canvas.js";
import { el, fill, pointIn } from "../base/dom.js";
import { formatShare } from "../base/format.js";
import { palette } from "../base/palette.js";
import { Ruler } from "../base/ruler.js";
import { bindTooltip } from "../base/tooltip.js";
import { memo } from "../base/util.js";
import { RangePicker } from "../shell/range_picker.js";
import { FAINT_LAYER, LAYERS, binSamples, threadTracks } from "./activity_bins.js";

/** @typedef {import("./activity_bins.js").Track} Track */
/** @typedef {import("./activity_bins.js").Threads} Threads */

const TRACK_PX = 24;
const SLICE_PX = 2;

export class Activity {
  resizable = true;
  #axis = el("canvas", "axis");
  #chart = el("canvas");
  #labels = el("div", "labels");
  #tracks = memo((/** @type {number} */ _event, /** @type {boolean} */ _weighsSamples) =>
    threadTracks(this.samples),
  );

  /**
   * @param {import("./samples.js").Samples} samples
   * @param {import("../stacks/explorer.js").Explorer} explorer
   */
  constructor(samples, explorer) {
    this.samples = samples;
    this.explorer = explorer;
    this.state = samples.state;
    this.ruler = new Ruler(true, samples.page.wall_us ?? null);
    this.picker = new RangePicker(this.state, samples.durationUs, [this.#axis, this.#chart], {
      click: (down) => {
        const track = this.#current[Math.floor(pointIn(this.#chart, down).y / TRACK_PX)];
        if (!track || down.target === this.#axis) return false;
        this.#choose(track, down);
        return true;
      },
    });
    const plot = this.picker.element;
    this.element = el(
      "section",
      { className: "activity", ariaLabel: "Threads" },
      this.#labels,
      plot,
    );
    this.element.style.setProperty("--ruler", `${this.ruler.height}px`);
    onResize(plot, () => this.render());
    bindTooltip(plot, (event) => {
      const ns = this.picker.positionAt(event) * 1e3;
      const step = (samples.durationUs * 1e3) / plot.clientWidth;
      return [el("b", "", this.ruler.label(ns, step)), " ", this.ruler.clock(ns, step)];
    });
  }

  get #current() {
    return this.#tracks(this.samples.eventIndex, this.samples.weighsSamples);
  }

  /**
   * With a modifier key, they are added to the threads that are chosen already.
   * @param {Threads} threads
   * @param {MouseEvent} click
   */
  #choose({ tids }, { ctrlKey, metaKey, shiftKey }) {
    const adds = ctrlKey || metaKey || shiftKey;
    const chosen = this.samples.tids;
    const others = [...chosen].filter((tid) => !tids.includes(tid));
    const wasChosen = tids.every((tid) => chosen.has(tid)) && (adds || !others.length);
    this.state.set({ threads: [...(adds ? others : []), ...(wasChosen ? [] : tids)].join(".") });
  }

  /**
   * @param {Threads} threads
   * @param {"process" | "thread"} noun
   * @param {string} [share]
   */
  #label(threads, noun, share) {
    const { name, id } = threads;
    const fullName = id ? `${name} ${id}` : name;
    return el(
      "button",
      {
        className: noun,
        title: `${fullName}: show only this ${noun}, or add it with Ctrl`,
        onclick: (event) => this.#choose(threads, event),
      },
      el("span", "name", name),
      el("span", "tid", id),
      share && el("span", "number", share),
    );
  }

  #showLabels = memo((/** @type {Track[]} */ tracks) => {
    const whole = tracks.reduce((sum, { weight }) => sum + weight, 0);
    const buttons = tracks.map((each) =>
      this.#label(each, "thread", formatShare(each.weight, whole)),
    );
    const rows = tracks.flatMap(({ process }, i) => [
      process ? this.#label(process, "process") : el("span"),
      buttons[i],
    ]);
    fill(this.#labels, el("h3", "axis", "Process"), el("h3", "axis", "Thread"), ...rows);
    return buttons;
  });

  #draw = memo(
    /** @type {(tracks: Track[], width: number, colours: import("../base/palette.js").Palette, highlight: Uint8Array | number, transformed: import("../stacks/transforms.js").Transformed) => void} */
    (tracks, width, colours, highlight, transformed) => {
      const { samples, ruler } = this;
      const range = { from: 0, to: samples.durationUs * 1e3 };
      ruler.draw(beginDrawing(this.#axis, width, ruler.height), range, width, ruler.height);

      /** @param {number} func */
      const isWanted = (func) =>
        typeof highlight === "number" ? highlight < 0 || func === highlight : highlight[func];
      const highlighted = transformed.holding(isWanted);
      const slices = Math.ceil(width / SLICE_PX);
      const heights = binSamples(samples, tracks, slices, highlighted);
      const context = beginDrawing(this.#chart, width, tracks.length * TRACK_PX);
      for (let bin = 0; bin < heights.length / LAYERS; bin++) {
        let y = (Math.floor(bin / slices) + 1) * TRACK_PX;
        for (let layer = 0; layer < LAYERS; layer++) {
          const height = heights[bin * LAYERS + layer] * (TRACK_PX - 3);
          if (!height) continue;
          context.fillStyle = layer === FAINT_LAYER ? colours.dull : colours.solid[layer];
          context.fillRect((bin % slices) * SLICE_PX, (y -= height), SLICE_PX, height);
        }
      }
    },
  );

  render() {
    const { tids } = this.samples;
    const tracks = this.#current;
    this.#showLabels(tracks).forEach((label, i) => {
      label.ariaPressed = `${tids.has(tracks[i].tids[0])}`;
    });
    const { matches, selected, transformed } = this.explorer;
    const width = Math.max(1, this.picker.element.clientWidth);
    this.#draw(tracks, width, palette(), matches ?? selected, transformed);
    this.picker.render();
  }
}
