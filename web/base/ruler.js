/* A horizontal axis with round ticks, and the time of day where it is known. */
import { formatClock, formatCount, formatMoment } from "./format.js";
import { palette } from "./palette.js";

const TICK_SPACING_PX = 110;
const LINE_PX = 14;

export class Ruler {
  /**
   * @param {boolean} isTime Positions are nanoseconds, and otherwise a count.
   * @param {number | null} wallUs The time of day at position 0.
   */
  constructor(isTime, wallUs) {
    this.isTime = isTime;
    this.wallUs = wallUs;
    this.height = (wallUs ? 2 : 1) * LINE_PX + 8;
  }

  /**
   * A position, as exactly as it takes to tell it from one `step` away.
   * @param {number} position
   * @param {number} step
   */
  label(position, step, scale = position) {
    return this.isTime ? formatMoment(position, step, scale) : formatCount(position);
  }

  /**
   * @param {number} position
   * @param {number} step
   */
  clock(position, step) {
    return this.wallUs ? formatClock(this.wallUs + position / 1e3, step) : "";
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  describe(from, to) {
    const step = (to - from) / 100;
    const text = `${this.label(from, step, to)} – ${this.label(to, step)}`;
    return this.wallUs ? `${text} (${this.clock(from, step)} – ${this.clock(to, step)})` : text;
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {import("./state.js").Range} range
   * @param {number} width
   * @param {number} bottom Where the ticks' lines end.
   */
  draw(context, { from, to }, width, bottom) {
    const least = Math.max(1, ((to - from) * TICK_SPACING_PX) / width);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const colours = palette();
    for (let tick = Math.ceil(from / step); tick * step < to; tick++) {
      const x = Math.round(((tick * step - from) * width) / (to - from));
      context.fillStyle = colours.line;
      context.fillRect(x, 4, 1, bottom - 4);
      context.fillStyle = colours.text;
      context.fillText(this.label(tick * step, step, to), x + 5, 4 + LINE_PX / 2);
      context.fillStyle = colours.muted;
      context.fillText(this.clock(tick * step, Math.min(step, 1e8)), x + 5, 4 + 1.5 * LINE_PX);
    }
  }
}
