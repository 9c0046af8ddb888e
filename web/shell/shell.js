/* The frame that every kind of page shares: header, tabs, search, theme and help. */
import { bindKeys, button, el, factList, fill, isKeyFree } from "../base/dom.js";
import { parseQuery, printable } from "../base/names.js";
import { swatch } from "../base/palette.js";
import { Pane } from "../base/pane.js";
import { hideTooltip } from "../base/tooltip.js";
import { originFacts, pageTitle, warningBanner } from "./header.js";

/**
 * @typedef {import("./controls.js").Part} Part
 * @typedef {import("../base/dom.js").Child} Child
 *
 * @typedef {object} ViewTraits
 * @property {string} id
 * @property {string} title
 * @property {string} hint How to use it, in a line.
 * @property {[string, string][]} keys For the help.
 * @property {Part[]} [tools]
 * @property {Part} [banner] Stands between the tabs and the view.
 * @property {Part} [sidebar]
 * @property {() => void} [nextMatch]
 * @typedef {Part & ViewTraits} View
 *
 * @typedef {object} Layout
 * @property {View[]} views The first is the default.
 * @property {Child[]} figures
 * @property {string[]} warnings
 * @property {Part[]} [controls]
 * @property {Part & {resizable?: boolean}} [overview] Stands above the tabs.
 * @property {() => Child[]} status
 * @property {() => string} found What the search finds.
 * @property {() => [string, string][]} [legend] Labels with their colours.
 */

/** What Escape undoes, one group each time. */
const UNDONE_BY_ESCAPE = [
  ["search"],
  ["zoom", "function", "span"],
  ["transforms"],
  ["range"],
  ["threads", "lengths"],
];

/** These work the control that has the focus, or move it. */
const CONTROL_KEYS = ["Enter", " ", "Tab"];

/** @type {[string, string][]} */
const COMMON_KEYS = [
  ["1, 2, …", "Go to a view"],
  ["/", "Search names; /like this/ is a regular expression"],
  ["Esc", "Clear the search, the zoom, the transforms and the filters, in turn"],
  ["b, o", "Hide or show the sidebar, or the overview"],
  ["t", "Light or dark"],
  ["?", "This help"],
];

export class Shell {
  #toolbar = el("div", "tools");
  #banner = el("div", "holder");
  #main = el("main");
  #status = el("div", { className: "status", role: "status" });
  #legend = el("div", "legend");
  #hint = el("div", "hint");
  #found = el("span", "found");
  #search = el("input", { type: "search", placeholder: "Search  /", ariaLabel: "Search names" });
  #help = el("dialog", { onclick: () => this.#help.close() });
  #prefersDark = matchMedia("(prefers-color-scheme: dark)");
  /** @type {View | undefined} */
  #shown;
  /** @type {Map<View, number>} An element forgets this when it leaves the document. */
  #scrolled = new Map();

  /**
   * @param {import("../base/state.js").State} state
   * @param {import("./header.js").PageDocument} page
   * @param {Layout} layout
   */
  constructor(state, page, layout) {
    this.state = state;
    this.page = page;
    this.layout = layout;
    this.tabs = layout.views.map(({ id, title }) =>
      el("button", { role: "tab", onclick: () => state.set({ view: id }) }, title),
    );
    this.sidebar = new Pane(state, "Sidebar", el("div", "sidebar"), el("i", "icon right"));
    const overview = layout.overview?.element ?? el("div");
    this.overview = new Pane(state, "Overview", overview, el("i", "icon top"));
    document.title = `${printable(page.title)} – sonde`;
    fill(
      document.body,
      this.#header(),
      warningBanner(layout.warnings),
      overview,
      this.overview.splitter,
      el(
        "nav",
        "",
        el("div", { role: "tablist" }, ...this.tabs),
        this.#toolbar,
        this.#found,
        this.#search,
        layout.overview && this.overview.toggle,
        this.sidebar.toggle,
      ),
      this.#banner,
      this.#main,
      el("footer", "", this.#status, this.#hint, this.#legend),
      this.#help,
    );
    this.#bindInput();
    state.onChange = this.#prefersDark.onchange = () => this.render();
  }

  #header() {
    return el(
      "header",
      "",
      el("span", "logo", "sonde"),
      pageTitle(this.page),
      el("div", { className: "trust", ariaLabel: "Trust" }, ...this.layout.figures),
      ...(this.layout.controls ?? []).map((control) => control.element),
      button("◐", "Light or dark (t)", () => this.#switchTheme()),
      button("?", "Keys, and about this recording", () => this.#showHelp()),
    );
  }

  #bindInput() {
    const { state } = this;
    this.#search.oninput = () => state.set({ search: this.#search.value }, this.#search);
    this.#search.onfocus = () => state.endGesture();
    bindKeys(this.#search, {
      Enter: () => (this.#shown?.nextMatch ? this.#shown.nextMatch() : this.#focusView()),
      Escape: () => {
        state.set({ search: "" });
        this.#focusView();
      },
    });
    const digits = this.tabs.map((tab, i) => [`${i + 1}`, () => tab.click()]);
    bindKeys(document.body, {
      ...Object.fromEntries(digits),
      "/": () => this.#search.select(),
      "?": () => this.#showHelp(),
      b: () => this.sidebar.toggle.click(),
      o: () => this.overview.toggle.click(),
      t: () => this.#switchTheme(),
      Escape: () => {
        const keys = UNDONE_BY_ESCAPE.find((group) => group.some((key) => state.get(key))) ?? [];
        if (this.#help.open) this.#help.close();
        else state.set(Object.fromEntries(keys.map((key) => [key, ""])));
      },
    });
    document.body.addEventListener("keydown", (event) => this.#passToView(event));
  }

  /**
   * A view's keys go on working when a click has taken the focus from it.
   * @param {KeyboardEvent} event
   */
  #passToView(event) {
    const { key, target } = event;
    if (!isKeyFree(event, document.body) || CONTROL_KEYS.includes(key) || this.#help.open) return;
    if (this.#shown?.element.contains(/** @type {Node} */ (target))) return;
    const copy = new KeyboardEvent("keydown", { key, bubbles: true, cancelable: true });
    if (this.#keyTarget?.dispatchEvent(copy) !== false) return;
    event.preventDefault();
    this.#focusView();
  }

  #isDark() {
    const chosen = this.state.get("theme");
    return chosen ? chosen === "dark" : this.#prefersDark.matches;
  }

  #switchTheme() {
    this.state.adjust({ theme: this.#isDark() ? "light" : "dark" });
  }

  #showHelp() {
    fill(
      this.#help,
      el("h2", "", this.#shown?.title),
      factList(this.#shown?.keys ?? []),
      el("h2", "", "Everywhere"),
      factList(COMMON_KEYS),
      this.page.origin && el("h2", "", "Recording"),
      originFacts(this.page),
    );
    this.#help.showModal();
  }

  get #keyTarget() {
    return (
      this.#main.querySelector("[autofocus]:not([hidden], [hidden] *)") ?? this.#shown?.element
    );
  }

  #focusView() {
    const target = this.#keyTarget;
    if (target instanceof HTMLElement) target.focus({ preventScroll: true });
  }

  /** @param {View} view */
  #switchTo(view) {
    if (this.#shown) this.#scrolled.set(this.#shown, this.#shown.element.scrollTop);
    this.#shown = view;
    fill(this.#banner, view.banner?.element);
    fill(this.sidebar.element, view.sidebar?.element);
    fill(this.#main, view.element, this.sidebar.splitter, this.sidebar.element);
    view.element.scrollTop = this.#scrolled.get(view) ?? 0;
    fill(this.#toolbar, ...(view.tools ?? []).map((tool) => tool.element));
    this.#hint.textContent = view.hint;
    this.tabs.forEach((tab, i) => (tab.ariaSelected = `${this.layout.views[i] === view}`));
    this.#focusView();
  }

  render() {
    const { state, layout } = this;
    const view = layout.views.find(({ id }) => id === state.get("view")) ?? layout.views[0];
    document.documentElement.dataset.theme = this.#isDark() ? "dark" : "light";
    hideTooltip();
    if (view !== this.#shown) this.#switchTo(view);

    this.overview.render(!this.overview.hidden, Boolean(layout.overview?.resizable));
    this.sidebar.render(Boolean(view.sidebar) && !this.sidebar.hidden);
    this.sidebar.toggle.disabled = !view.sidebar;

    const query = state.get("search");
    const { error } = parseQuery(query);
    this.#search.value = query;
    this.#search.ariaInvalid = `${Boolean(error)}`;
    this.#found.textContent = this.#found.title = query && (error ?? layout.found());
    fill(this.#status, ...layout.status());
    const legend = layout.legend?.() ?? [];
    fill(this.#legend, ...legend.map(([label, colour]) => el("span", "", swatch(colour), label)));
    const parts = [layout.overview, ...(layout.controls ?? []), ...(view.tools ?? [])];
    for (const part of [...parts, view.banner, view.sidebar, view]) part?.render();
    // A control that has just been replaced takes the focus with it.
    if (document.activeElement === document.body) this.#focusView();
  }
}
