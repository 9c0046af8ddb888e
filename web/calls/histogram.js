/* How many calls took how long, with both axes logarithmic. A range of lengths is dragged out. */
import { beginDrawing, onResize } from "../base/canvas.js";
import { el, factList, pointIn } from "../base/dom.js";
import { formatCount, formatDuration, formatMoment } from "../base/format.js";
import { Kind, palette } from "../base/palette.js";
import { bindTooltip } from "../base/tooltip.js";
import { clamp } from "../base/util.js";
import { RangePicker } from "../shell/range_picker.js";

const HEIGHT_PX = 132;
const AXIS_PX = 20;
const LABEL_PX = 56;

export class Histogram {
  #canvas = el("canvas");

  /** For the function that is current. @param {import("./timed.js").Timed} timed */
  constructor(timed) {
    this.timed = timed;
    this.bands = timed.current.bands;
    this.picker = new RangePicker(timed.state, this.bands.length, [this.#canvas], {
      key: "lengths",
      label: "Lengths of calls",
    });
    this.element = this.picker.element;
    onResize(this.element, () => this.render());
    bindTooltip(this.element, (event) => this.#describe(event));
  }

  /** @param {MouseEvent} event */
  #describe(event) {
    const { bands, element, timed } = this;
    const position = (pointIn(element, event).x * bands.length) / element.clientWidth;
    const band = clamp(Math.floor(position), 0, bands.length - 1);
    const [from, to] = [band, band + 1].map((edge) => formatDuration(timed.edge(edge)));
    return [
      el("b", "", `${from} – ${to}`),
      factList([
        ["Calls", formatCount(bands[band].calls)],
        ["Total", formatDuration(bands[band].total_ns)],
      ]),
    ];
  }

  /** Round durations, each with its position in bands. */
  #ticks() {
    const { bands, timed } = this;
    const ticks = [];
    for (let power = 1; power < timed.edge(bands.length); power *= 10)
      for (const ns of [power, 2 * power, 5 * power]) {
        const band = bands.findIndex((_, i) => timed.edge(i) <= ns && ns < timed.edge(i + 1));
        const [from, to] = [timed.edge(band), timed.edge(band + 1)];
        if (band >= 0) ticks.push({ ns, power, position: band + (ns - from) / (to - from) });
      }
    return ticks;
  }

  render() {
    const { bands } = this;
    const width = this.element.clientWidth;
    const context = beginDrawing(this.#canvas, width, HEIGHT_PX);
    const colours = palette();
    const [bandPx, floor] = [width / bands.length, HEIGHT_PX - AXIS_PX];
    for (const { ns, power, position } of this.#ticks()) {
      // A doubling is eight bands.
      if (ns !== power && 8 * bandPx < LABEL_PX) continue;
      const x = Math.round(position * bandPx);
      context.fillStyle = colours.line;
      context.fillRect(x, 0, 1, HEIGHT_PX);
      context.fillStyle = colours.muted;
      context.fillText(formatMoment(ns, power), x + 4, floor + AXIS_PX / 2);
    }
    const scale = (floor - 4) / Math.log1p(Math.max(1, ...bands.map(({ calls }) => calls)));
    context.fillStyle = colours.solid[Kind.KERNEL];
    bands.forEach(({ calls }, i) =>
      context.fillRect(i * bandPx, floor, Math.max(1, bandPx - 1), -Math.log1p(calls) * scale),
    );
    this.picker.render();
  }
}
