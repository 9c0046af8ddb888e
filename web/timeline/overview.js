/* The whole timeline in a strip, as the depth of its stacks, with its errors. */
import { beginDrawing, onResize } from "../base/canvas.js";
import { el } from "../base/dom.js";
import { Kind, palette } from "../base/palette.js";
import { memo } from "../base/util.js";
import { RangePicker } from "../shell/range_picker.js";
import { Mark } from "./trace.js";

const HEIGHT_PX = 36;

export class Overview {
  #canvas = el("canvas");

  /** @param {import("./viewport.js").Viewport} viewport */
  constructor({ state, trace }) {
    this.trace = trace;
    this.picker = new RangePicker(state, trace.length, [this.#canvas]);
    this.element = el("section", "overview", this.picker.element);
    onResize(this.element, () => this.render());
  }

  /** The mean number of open spans in each pixel. @param {number} width */
  #depths(width) {
    const { start, end, count, length } = this.trace;
    const steps = new Float64Array(width + 2);
    /** @type {(time: number, change: number) => void} */
    const step = (time, change) => {
      const x = (time * width) / length;
      const pixel = Math.floor(x);
      steps[pixel] += change * (pixel + 1 - x);
      steps[pixel + 1] += change * (x - pixel);
    };
    for (let span = 0; span < count; span++) {
      step(start[span], 1);
      step(end[span], -1);
    }
    let depth = 0;
    return steps.map((change) => (depth += change));
  }

  #draw = memo(
    /** @type {(width: number, colours: import("../base/palette.js").Palette) => void} */
    (width, colours) => {
      const context = beginDrawing(this.#canvas, width, HEIGHT_PX);
      const depths = this.#depths(width);
      const scale = (HEIGHT_PX - 4) / Math.max(1e-9, ...depths);
      context.fillStyle = colours.solid[Kind.KERNEL];
      depths.forEach((depth, x) => context.fillRect(x, HEIGHT_PX, 1, -depth * scale));
      const { marks, length } = this.trace;
      context.fillStyle = colours.bad;
      marks.kind.forEach((kind, i) => {
        if (kind === Mark.ERROR)
          context.fillRect((marks.time[i] * (width - 2)) / length, 0, 2, HEIGHT_PX);
      });
    },
  );

  render() {
    this.#draw(this.element.clientWidth, palette());
    this.picker.render();
  }
}
