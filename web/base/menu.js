/* The menu of a right click. */
import { bindKeys, el } from "./dom.js";
import { hideTooltip } from "./tooltip.js";

/**
 * @param {HTMLElement} element
 * @param {(event: MouseEvent) => {title: Node, items: HTMLElement[]} | undefined} offer Gives
 * nothing where the browser's own menu should show.
 */
export function bindMenu(element, offer) {
  element.addEventListener("contextmenu", (event) => {
    const { title, items = [] } = offer(event) ?? {};
    if (!items.length) return;
    event.preventDefault();
    hideTooltip();
    const menu = el("dialog", "menu", title, ...items);
    const close = () => menu.close();
    menu.onclick = close;
    menu.onclose = () => menu.remove();
    /** @param {number} step */
    const move = (step) => () => {
      const current = items.findIndex((item) => item === document.activeElement);
      items.at((current + step) % items.length)?.focus();
    };
    bindKeys(menu, { ArrowDown: move(1), ArrowUp: move(-1), Escape: close });
    menu.addEventListener("keydown", (key) => key.stopPropagation());
    document.body.append(menu);
    menu.showModal();
    menu.style.left = `${Math.min(event.x, innerWidth - menu.offsetWidth)}px`;
    menu.style.top = `${Math.min(event.y, innerHeight - menu.offsetHeight)}px`;
  });
}
