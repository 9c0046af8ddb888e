/* The page of `sonde report`, and of `sonde annotate`, which opens on the code. */
import { el } from "../base/dom.js";
import { formatCount, formatCounted, formatDuration } from "../base/format.js";
import { printable } from "../base/names.js";
import { Kind, kindLegend } from "../base/palette.js";
import { memo } from "../base/util.js";
import { CodeView } from "../code/code_view.js";
import { chooser, filterChip } from "../shell/controls.js";
import { trustFigures } from "../shell/header.js";
import { Explorer } from "../stacks/explorer.js";
import { shareMeasure } from "../stacks/measure.js";
import { pruningWarnings } from "../stacks/omissions.js";
import { stackViews } from "../stacks/views.js";
import { WAITING_KINDS } from "../stacks/waiting.js";
import { Activity } from "./activity.js";
import { Samples, readSampleColumns } from "./samples.js";

const measureFor = memo((/** @type {boolean} */ isClock, /** @type {boolean} */ weighsSamples) => {
  /** @type {import("../stacks/measure.js").Quantity[]} */
  const [period, count] = [
    isClock
      ? { noun: "Time", format: formatDuration, phrase: formatDuration }
      : { noun: "Events", format: formatCount, phrase: (n) => formatCounted(n, "event") },
    { noun: "Samples", format: formatCount, phrase: (n) => formatCounted(n, "sample") },
  ];
  return weighsSamples ? shareMeasure(count, period) : shareMeasure(period, count);
});

/**
 * Says what the shares are shares of, and which filters made it so.
 * @param {Samples} samples
 * @param {Explorer} explorer
 * @param {import("../base/ruler.js").Ruler} ruler
 */
function describeFilters(samples, explorer, ruler) {
  const { state, range, tids, event, weighsSamples } = samples;
  const { total, totalOther } = explorer.weights.whole;
  const [count, period] = weighsSamples ? [total, totalOther] : [totalOther, total];
  const some = count < event.samples ? `${formatCount(count)} of ` : "";
  const amount = event.is_clock ? formatDuration(period) : formatCounted(period, "event");
  const parts = [el("span", "", `${some}${formatCounted(event.samples, "sample")} · ${amount}`)];
  for (const { label, weight } of explorer.states(total, explorer.waitsOf(0)))
    parts.push(el("span", "state", `${label} ${explorer.measure.phrase(weight)}`));
  if (range)
    parts.push(filterChip(state, "range", ruler.describe(range.from * 1e3, range.to * 1e3)));
  if (tids.size) parts.push(filterChip(state, "threads", formatCounted(tids.size, "thread")));
  return [...parts, ...explorer.describePruning()];
}

/**
 * The selected function, for the view of code.
 * @param {Explorer} explorer
 */
function wantedCode(explorer) {
  const { selected, functions } = explorer;
  if (selected < 0 || !explorer.hasSource(selected)) return undefined;
  const name = functions.names[selected];
  const reason = explorer.costOf(selected).self
    ? "This page lacks its code, since a page holds that of the hottest functions only."
    : "No sample fell in its own code. Its callees have them.";
  const remedy = `Give its name to 'sonde annotate --open' to see it.`;
  const waits = WAITING_KINDS.includes(functions.kinds[selected]);
  const absence = waits ? "This stands for time off the CPU, not code." : `${reason}\n${remedy}`;
  return { name, library: functions.libraries[selected], absence };
}

/**
 * The functions on the stacks, and those of them that were seen right below a function.
 * @param {Samples} samples
 * @param {import("../code/listings.js").Listing} caller
 */
function sampledFunctions({ stacks }, caller) {
  const { functions } = stacks;
  const { names, libraries, kinds } = functions;
  /** @param {number} func */
  const isWithin = (func) => libraries[func] === caller.library && caller.holds(names[func]);
  const within = Uint8Array.from(names, (_, func) => Number(isWithin(func)));
  const callees = stacks.func.filter(
    (func, node) => within[stacks.func[stacks.parent[node]]] && !within[func],
  );
  /** @param {Iterable<number>} funcs */
  const describe = (funcs) =>
    [...new Set(funcs)]
      .filter((func) => functions.isCode(func) && !WAITING_KINDS.includes(kinds[func]))
      .map((func) => ({
        func,
        name: names[func],
        library: libraries[func],
        inKernel: kinds[func] === Kind.KERNEL,
      }));
  return { all: describe(stacks.func), callees: describe(callees) };
}

/**
 * @param {import("../base/state.js").State} state
 * @param {import("./samples.js").ProfileDocument} page
 * @returns {Promise<import("../shell/shell.js").Layout>}
 */
export async function profileLayout(state, page) {
  const samples = new Samples(state, page, await readSampleColumns(page));
  const { functions } = samples.stacks;
  const explorer = new Explorer(state, {
    functions,
    weights: () => samples.weights(),
    measure: () => measureFor(samples.event.is_clock, samples.weighsSamples),
    hasSource: true,
    isPruned: Boolean(page.pruning),
    isWallClock: () => page.quality.wall_clock && samples.event.is_clock,
  });
  const activity = new Activity(samples, explorer);
  const events = page.events.map(({ name }) => printable(name));
  const controls = [chooser(state, "event", "Event", events, () => samples.eventIndex)];
  if (!page.is_from_folded && samples.period.some((period) => period !== samples.period[0]))
    controls.push(
      chooser(state, "weight", "Weight", ["period", "samples"], () => +samples.weighsSamples),
    );
  const code = new CodeView(state, {
    costs: () => samples.byInstruction(explorer.transformed),
    sampled: (caller) => sampledFunctions(samples, caller),
    wanted: () => wantedCode(explorer),
  });
  const views = stackViews(explorer, code);
  return {
    views: page.kind === "annotation" ? [code, ...views.slice(0, -1)] : views,
    figures: trustFigures(page.quality),
    warnings: [...pruningWarnings(page), ...page.quality.warnings],
    controls,
    overview: activity,
    status: () => describeFilters(samples, explorer, activity.ruler),
    found: () => explorer.describeSearch(),
    legend: () => kindLegend(functions.kinds),
  };
}
