/* Drawing sharply at any zoom, and fitting names into boxes. */
import { shorterForms } from "./names.js";
import { palette } from "./palette.js";
import { getOrAdd } from "./util.js";

const LABEL_PADDING_PX = 4;
export const NARROWEST_LABEL_PX = 26;

/**
 * Sizes and clears a canvas. What is drawn next is in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function beginDrawing(canvas, width, height) {
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) {
    Object.assign(canvas, { width: across, height: down });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  }
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = palette().font;
  // This turns ligatures off: some fonts would make a multiplication of "0x1".
  context.textRendering = "optimizeSpeed";
  context.textBaseline = "middle";
  return context;
}

/** @type {Map<string, {text: string, width: number}[]>} */
const measuredForms = new Map();

/**
 * Writes the longest form of a name that fits in a box, if any does.
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {number} left
 * @param {number} middle
 * @param {number} width
 * @param {string} colour
 */
export function drawName(context, name, left, middle, width, colour) {
  if (width < NARROWEST_LABEL_PX) return;
  const room = width - 2 * LABEL_PADDING_PX;
  const forms = getOrAdd(measuredForms, name, () =>
    shorterForms(name).map((text) => ({ text, width: context.measureText(text).width })),
  );
  const form = forms.find((each) => each.width <= room) ?? forms[forms.length - 1];
  const kept = Math.max(1, Math.floor((form.text.length * room) / form.width) - 2);
  context.fillStyle = colour;
  const text = form.width <= room ? form.text : `${form.text.slice(0, kept)}…`;
  context.fillText(text, left + LABEL_PADDING_PX, middle, room);
}

/**
 * Calls `draw` when an element that is in view gets a new size.
 * @param {HTMLElement} element
 * @param {() => void} draw
 */
export function onResize(element, draw) {
  new ResizeObserver(() => element.clientWidth && draw()).observe(element);
}
