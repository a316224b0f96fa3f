// A small flame graph for the overview. A click opens the whole one at that frame.

import { card, cardHeader, html, legend } from "./dom.js";
import { FlameCanvas } from "./flame_canvas.js";
import { Frames } from "./frames.js";
import { chosenStacks } from "./selection.js";
import { flameLink } from "./state.js";
import { branchPath, FlameTree } from "./tree.js";

/** @import { Scope } from "./scope.js" */
/** @import { Table, View } from "./types.js" */

/**
 * Nothing when the metric has no data.
 * @param {Scope} scope
 * @param {Table} metric
 * @returns {View | null}
 */
export function flamePreview(scope, metric) {
    const { profile } = scope;
    const shape = { reverse: profile.reverse, split: false, focus: -1 };
    const tree = new FlameTree(chosenStacks(scope, metric), shape);
    if (!tree.root.width) return null;
    const frames = new Frames(profile, metric, tree);
    const graph = new FlameCanvas((branch) => frames.look(branch), { id: "preview", role: "img" });
    graph.element.ariaLabel = `Flame graph of ${metric.name}`;
    frames.explain(graph);
    graph.canvas.addEventListener("click", (event) => {
        const branch = graph.branchAt(event);
        if (branch) location.hash = flameLink(metric.name, { zoom: branchPath(branch) });
    });
    const key = html("div");
    return {
        element: card("", cardHeader(metric.title, flameLink(metric.name), metric.description), graph.element, key),
        update() {
            graph.layOut(tree, tree.root);
            graph.skipTrunk();
            graph.paint();
            key.replaceChildren(legend(frames.legendEntries(graph)));
        },
    };
}
