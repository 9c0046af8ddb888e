/* Reads the page's data and shows the views of its kind. */
import { el, fill } from "./base/dom.js";
import { readDocument } from "./base/payload.js";
import { State } from "./base/state.js";
import { callsLayout } from "./calls/page.js";
import { binaryLayout } from "./code/page.js";
import { diffLayout } from "./diff/page.js";
import { profileLayout } from "./profile/page.js";
import { Shell } from "./shell/shell.js";
import { timelineLayout } from "./timeline/page.js";

const LAYOUTS = {
  profile: profileLayout,
  annotation: profileLayout,
  binary: binaryLayout,
  calls: callsLayout,
  diff: diffLayout,
  timeline: timelineLayout,
};

async function start() {
  const page = await readDocument();
  const state = new State();
  const layout = await LAYOUTS[/** @type {keyof LAYOUTS} */ (page.kind)](state, page);
  new Shell(state, page, layout).render();
}

addEventListener("unhandledrejection", ({ reason }) =>
  fill(document.body, el("p", "empty", `This page cannot be shown: ${reason.message}.`)),
);
start();
