/* The linked views of stacks, for any page that has some. */
import { bindKeys, button } from "../base/dom.js";
import { bindMenu } from "../base/menu.js";
import { nameLabel } from "../base/names.js";
import { FlameView } from "./flame_view.js";
import { FunctionView } from "./function_view.js";
import { Sidebar } from "./sidebar.js";
import { TRANSFORMS, TransformBar, addTransform, transformButtons } from "./transform_controls.js";
import { TreeView } from "./tree_view.js";

/**
 * @param {import("./explorer.js").Explorer} explorer
 * @param {FlameView | TreeView | FunctionView} view
 */
function offerTransforms(explorer, view) {
  for (const [letter, { action, meaning }] of Object.entries(TRANSFORMS)) {
    bindKeys(view.element, { [letter]: () => addTransform(explorer, letter, explorer.selected) });
    view.keys.push([letter, `${action}. ${meaning}`]);
  }
  bindMenu(view.element, (event) => {
    const func = view.functionAt(event);
    if (!func) return undefined;
    const items = transformButtons(explorer, func);
    if (explorer.hasSource(func))
      items.push(button("Source and assembly", "Open them (s)", () => explorer.openSource(func)));
    return { title: nameLabel(explorer.functions.names[func]), items };
  });
}

/**
 * @param {import("./explorer.js").Explorer} explorer
 * @param {import("../shell/shell.js").View[]} others More views, which get the same sidebar.
 * @returns {import("../shell/shell.js").View[]}
 */
export function stackViews(explorer, ...others) {
  const shared = { sidebar: new Sidebar(explorer), banner: new TransformBar(explorer) };
  const views = [
    new FlameView(explorer),
    new TreeView(explorer, false),
    new TreeView(explorer, true),
    new FunctionView(explorer),
  ];
  for (const view of views) offerTransforms(explorer, view);
  if (explorer.source.hasSource)
    bindKeys(document.body, {
      s: () => explorer.selected > 0 && explorer.openSource(explorer.selected),
    });
  return [...views, ...others].map((view) => Object.assign(view, shared));
}
