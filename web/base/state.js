/* All that the user has chosen. It lives in the URL, so links and the Back button work. */

/** @typedef {Record<string, string | number>} Changes An empty string removes a key. */

/** Browsers limit how often the URL may change. */
const URL_DELAY_MS = 150;

export class State {
  #values = new URLSearchParams(location.hash.slice(1));
  /** @type {number | undefined} */
  #pending;
  onChange = () => {};

  constructor() {
    addEventListener("hashchange", () => {
      clearTimeout(this.#pending);
      this.#pending = undefined;
      this.#values = new URLSearchParams(location.hash.slice(1));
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
   */
  set(changes) {
    if (this.#pending) this.#replaceUrl();
    if (!this.#apply(changes)) return;
    history.pushState(null, "", `#${this.#values}`);
    this.onChange();
  }

  /**
   * A change within a step: typing, dragging, or moving the cursor.
   * @param {Changes} changes
   */
  adjust(changes) {
    if (!this.#apply(changes)) return;
    this.#pending ??= setTimeout(() => this.#replaceUrl(), URL_DELAY_MS);
    this.onChange();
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
