/* The linked views of stacks, for any page that has some. */
import { bindKeys } from "../base/dom.js";
import { FlameView } from "./flame_view.js";
import { FunctionView } from "./function_view.js";
import { Sidebar } from "./sidebar.js";
import { TreeView } from "./tree_view.js";

/**
 * @param {import("./explorer.js").Explorer} explorer
 * @param {import("../shell/shell.js").View[]} others More views, which get the same sidebar.
 * @returns {import("../shell/shell.js").View[]}
 */
export function stackViews(explorer, ...others) {
  const sidebar = new Sidebar(explorer);
  const views = [
    new FlameView(explorer),
    new TreeView(explorer, false),
    new TreeView(explorer, true),
    new FunctionView(explorer),
  ];
  if (explorer.source.hasSource)
    bindKeys(document.body, {
      s: () => explorer.selected > 0 && explorer.openSource(explorer.selected),
    });
  return [...views, ...others].map((view) => Object.assign(view, { sidebar }));
}
