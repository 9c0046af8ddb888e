/* All that the user has chosen. It lives in the URL, so links and the Back button work. */

/** @typedef {Record<string, string | number>} Changes An empty string removes a key. */

/** Browsers limit how often the URL may change. */
const URL_DELAY_MS = 150;

/**
 * How the page looks is kept in a link, but is no step, and Back leaves it as it is.
 * @param {string} key
 */
function isPreference(key) {
  return key === "theme" || key.startsWith("pane-");
}

export class State {
  #values = new URLSearchParams(location.hash.slice(1));
  /** @type {number | undefined} */
  #pending;
  /** @type {unknown} What began the current step, if that may still go on. */
  #gesture;
  onChange = () => {};

  constructor() {
    addEventListener("popstate", () => {
      const preferences = [...this.#values].filter(([key]) => isPreference(key));
      const step = [...new URLSearchParams(location.hash.slice(1))];
      this.#values = new URLSearchParams([
        ...step.filter(([key]) => !isPreference(key)),
        ...preferences,
      ]);
      this.#gesture = undefined;
      this.#replaceUrlSoon();
      this.onChange();
    });
  }

  /** @param {string} key */
  get(key) {
    return this.#values.get(key) ?? "";
  }

  /**
   * A value that is an index below `count`, or else -1.
   * @param {string} key
   * @param {number} count
   */
  index(key, count) {
    const text = this.get(key);
    return /^\d+$/.test(text) && Number(text) < count ? Number(text) : -1;
  }

  /**
   * A step that Back undoes.
   * @param {Changes} changes
   * @param {unknown} [gesture] Such as typing or zooming. Changes in a row with the same one make
   * one step.
   */
  set(changes, gesture) {
    const continues = gesture !== undefined && gesture === this.#gesture;
    if (this.#pending && !continues) this.#replaceUrl();
    if (!this.#apply(changes)) return;
    if (continues) this.#replaceUrlSoon();
    else history.pushState(null, "", `#${this.#values}`);
    this.#gesture = gesture;
    this.onChange();
  }

  /**
   * A change that is no step: of a cursor, or of a preference.
   * @param {Changes} changes
   */
  adjust(changes) {
    if (!this.#apply(changes)) return;
    this.endGesture();
    this.#replaceUrlSoon();
    this.onChange();
  }

  endGesture() {
    this.#gesture = undefined;
  }

  /** @param {Changes} changes */
  #apply(changes) {
    const before = `${this.#values}`;
    for (const [key, value] of Object.entries(changes)) {
      if (value === "") this.#values.delete(key);
      else this.#values.set(key, `${value}`);
    }
    return `${this.#values}` !== before;
  }

  #replaceUrlSoon() {
    this.#pending ??= setTimeout(() => this.#replaceUrl(), URL_DELAY_MS);
  }

  #replaceUrl() {
    clearTimeout(this.#pending);
    this.#pending = undefined;
    history.replaceState(null, "", `#${this.#values}`);
  }
}

/** @typedef {{from: number, to: number}} Range It includes `from` and not `to`. */

/**
 * Reads "FROM-TO", cut to fit between 0 and `end`.
 * @param {string} text
 * @param {number} end
 * @returns {Range | undefined}
 */
export function parseRange(text, end) {
  const [from, to] = text.split("-").map((part) => Math.min(Number(part), end));
  return from < to ? { from, to } : undefined;
}
