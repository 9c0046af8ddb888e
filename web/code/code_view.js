/* The view of annotated code: which function it shows, and why there may be nothing to show. */
import { bindKeys, button, el, fill } from "../base/dom.js";
import { formatCounted, formatShare } from "../base/format.js";
import { nameLabel } from "../base/names.js";
import { readJson } from "../base/payload.js";
import { memo } from "../base/util.js";
import { warningBanner } from "../shell/header.js";
import { resolveCall } from "./calls.js";
import { readListings } from "./listings.js";
import { Panes, hottest } from "./panes.js";

/**
 * @typedef {import("./listings.js").Listing} Listing
 * @typedef {import("./calls.js").Destination} Destination
 * @typedef {{weights: Float64Array, counts: Float64Array, whole: number}} InstructionCosts
 *
 * @typedef {object} CodeSource
 * @property {() => InstructionCosts | undefined} costs By the instructions' numbers.
 * @property {() => {name: string, library: string, absence: string} | undefined} wanted
 * The selected function, with what to say if the page lacks its code.
 * @property {(caller: Listing) => {all: Destination[], callees: Destination[]}} sampled
 */

const MOST_CANDIDATES = 8;

export class CodeView {
  id = "source";
  title = "Source";
  hint = "Shares are of this function; H goes to the next hottest instruction";
  /** @type {[string, string][]} */
  keys = [
    ["↑ ↓", "Move"],
    ["← →", "Go to the source or the assembly"],
    ["h", "Go to the next hottest instruction"],
    ["Enter, double click", "Follow a jump or a call; Back returns"],
  ];

  /** @type {Listing[] | undefined} */
  listings;
  #chooser = el("select", { name: "code", ariaLabel: "Function" });
  #summary = el("span", "found");
  #message = el("p", "empty");
  #warnings = el("div", "holder");
  #notice = el("p", { className: "notice", role: "status", hidden: true });
  #panes;
  /** @type {string[]} Those that are not about one source file. */
  #generalWarnings = [];

  /**
   * @param {import("../base/state.js").State} state
   * @param {CodeSource} source
   */
  constructor(state, source) {
    this.state = state;
    this.source = source;
    this.element = el("div", { className: "code-view", tabIndex: -1 }, this.#message);
    this.#panes = new Panes(
      state,
      (instruction) => state.adjust(this.#at(this.#listing, instruction)),
      (instruction) => this.#follow(instruction),
    );
    this.bar = el("div", "code-bar", this.#chooser, this.#summary, ...this.#panes.toggles);
    this.#chooser.onchange = () => state.set({ code: this.#chooser.value, instruction: "" });
    bindKeys(this.element, { h: () => this.#goToNextHottest() });
  }

  /** Code is read when it is first wanted, so that the page opens sooner. */
  load = memo(async () => {
    /** @type {import("./listings.js").CodeDocument} */
    const code = await readJson("code");
    this.listings = readListings(code);
    this.#generalWarnings = code.warnings;
    fill(this.element, this.bar, this.#warnings, this.#message, this.#panes.element, this.#notice);
    this.state.onChange();
  });

  /** Hottest first, as they were written. */
  #holders = memo((/** @type {string | undefined} */ name, /** @type {string} */ library) =>
    (this.listings ?? []).filter(
      (each) => name === undefined || (each.library === library && each.holds(name)),
    ),
  );

  get #choices() {
    const wanted = this.source.wanted();
    return this.#holders(wanted?.name, wanted?.library ?? "");
  }

  /** @returns {Listing | undefined} */
  get #chosen() {
    return this.listings?.[this.state.index("code", this.listings.length)];
  }

  /** @returns {Listing | undefined} */
  get #listing() {
    const choices = this.#choices;
    const chosen = choices.find((each) => each === this.#chosen);
    return chosen ?? choices.find(({ failure }) => !failure) ?? choices[0];
  }

  /**
   * @param {Listing | undefined} listing
   * @param {number | ""} instruction
   */
  #at(listing, instruction) {
    return { code: (listing && this.listings?.indexOf(listing)) ?? "", instruction };
  }

  /** @param {Listing} listing */
  #costsOf({ first, instructions }) {
    const costs = this.source.costs();
    if (!costs) return undefined;
    const [weights, counts] = [costs.weights, costs.counts].map((values) =>
      Float64Array.from(instructions, (_, i) => values[first + i] ?? 0),
    );
    return { weights, counts, total: weights.reduce((a, b) => a + b, 0), whole: costs.whole };
  }

  /** Until the user moves it, it is on the hottest of the wanted code. @param {Listing} listing */
  #cursorIn(listing) {
    const chosen = this.state.index("instruction", listing.instructions.length);
    if (listing === this.#chosen && chosen >= 0) return chosen;
    const name = this.source.wanted()?.name ?? listing.name;
    const wanted = [...listing.chains.keys()].filter(
      (i) => name === listing.name || listing.chains[i].some((place) => place.name === name),
    );
    return hottest(wanted, this.#costsOf(listing));
  }

  #goToNextHottest() {
    const listing = this.#listing;
    const weights = listing && this.#costsOf(listing)?.weights;
    if (!weights?.some(Boolean)) return;
    const hot = [...weights.keys()].filter((i) => weights[i]);
    hot.sort((a, b) => weights[b] - weights[a]);
    const next = hot[hot.indexOf(this.#cursorIn(/** @type {Listing} */ (listing))) + 1] ?? hot[0];
    this.state.adjust(this.#at(listing, next));
  }

  /** @param {number} instruction */
  #follow(instruction) {
    const listing = /** @type {Listing} */ (this.#listing);
    const { target, leaves } = listing.instructions[instruction];
    if (target !== undefined) this.state.set(this.#at(listing, target));
    if (!leaves) return;

    const sampled = this.source.sampled(listing);
    /** @param {Destination} destination */
    const goTo = ({ name, library, listing: called }) => {
      const same = sampled.all.find((each) => each.name === name && each.library === library);
      const code =
        called ?? this.listings?.find((each) => each.name === name && each.library === library);
      this.state.set({ ...this.#at(code, ""), function: same?.func ?? "" });
    };
    const found = resolveCall(
      listing,
      listing.instructions[instruction],
      this.listings ?? [],
      sampled,
    );
    if ("destination" in found) return goTo(found.destination);
    const offers = found.candidates
      .slice(0, MOST_CANDIDATES)
      .map((each) =>
        button(`${nameLabel(each.name).textContent}`, `In ${each.library}`, () => goTo(each)),
      );
    fill(this.#notice, found.reason, offers.length > 0 && " It may lead to ", ...offers);
    this.#notice.hidden = false;
  }

  #offer = memo((/** @type {Listing[]} */ choices) => {
    const indexes = new Map(this.listings?.map((listing, index) => [listing, index]));
    this.#chooser.replaceChildren();
    for (const listing of choices) {
      const text = `${nameLabel(listing.name).textContent} · ${listing.library}`;
      this.#chooser.append(el("option", { value: `${indexes.get(listing)}` }, text));
    }
    this.#chooser.disabled = choices.length < 2;
  });

  /** Of the source files, only that of the function itself is worth a banner. */
  #warn = memo((/** @type {Listing | undefined} */ listing, /** @type {string} */ focus) => {
    const file = listing?.chains.flat().find((place) => place.name === focus && place.file)?.file;
    const own = listing?.files.get(file ?? "")?.warnings ?? [];
    fill(this.#warnings, warningBanner([...own, ...this.#generalWarnings]));
  });

  render() {
    if (!this.listings) return void this.load();
    const [listing, wanted] = [this.#listing, this.source.wanted()];
    const absence = listing ? listing.failure : (wanted?.absence ?? "This page has no code.");
    this.#offer(this.#choices);
    this.bar.hidden = !listing;
    this.#notice.hidden = true;
    this.#chooser.value = `${this.#at(listing, "").code}`;
    this.#message.textContent = absence ?? "";
    this.#message.hidden = !absence;
    this.#panes.element.hidden = this.#summary.hidden = Boolean(absence);
    const focus = wanted?.name ?? listing?.name ?? "";
    this.#warn(listing, focus);
    if (!listing || absence) return;

    const costs = this.#costsOf(listing);
    const samples = costs?.counts.reduce((a, b) => a + b, 0) ?? 0;
    this.#summary.textContent = [
      costs && `${formatShare(costs.total, costs.whole)} of all`,
      costs && formatCounted(samples, "sample"),
      !listing.sourceRows.length && "no source lines",
    ]
      .filter(Boolean)
      .join(" · ");
    this.#panes.show({ listing, costs, focus, instruction: this.#cursorIn(listing) });
    if (document.activeElement === this.element) this.#panes.main.focus();
  }
}
