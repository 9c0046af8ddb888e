/* The one tooltip, for what is drawn on canvases. */
import { el, fill } from "./dom.js";

const OFFSET_PX = 14;
const tooltip = el("div", { className: "tooltip", role: "tooltip", hidden: true });

/**
 * @param {HTMLElement} element
 * @param {(event: MouseEvent) => import("./dom.js").Child[] | undefined} describe
 */
export function bindTooltip(element, describe) {
  element.addEventListener("pointermove", (event) => {
    const content = event.buttons ? undefined : describe(event);
    tooltip.hidden = !content;
    if (!content) return;
    if (!tooltip.isConnected) document.body.append(tooltip);
    fill(tooltip, ...content);
    const left = Math.min(event.x + OFFSET_PX, innerWidth - tooltip.offsetWidth - OFFSET_PX);
    const below = event.y + OFFSET_PX + tooltip.offsetHeight < innerHeight;
    const top = below ? event.y + OFFSET_PX : event.y - OFFSET_PX - tooltip.offsetHeight;
    tooltip.style.translate = `${Math.max(0, left)}px ${Math.max(0, top)}px`;
  });
  element.addEventListener("pointerleave", hideTooltip);
}

export function hideTooltip() {
  tooltip.hidden = true;
}
