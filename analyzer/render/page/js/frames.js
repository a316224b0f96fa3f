// What the frames of a flame graph are called, what they cost and how they look.

import { changeColour, matchColour, originColour } from "./colours.js";
import { hideTip, showTip } from "./dom.js";
import { formatChange, formatGrowth, formatShare, formatValue } from "./format.js";
import { fileAndLine, placesOf } from "./stacks.js";

/** @import { FlameCanvas, Look } from "./flame_canvas.js" */
/** @import { Branch, FlameTree } from "./tree.js" */
/** @import { Profile, Table } from "./types.js" */

const LEGEND_ENTRIES = 8;

export class Frames {
    /**
     * @param {Profile} profile
     * @param {Table} metric
     * @param {FlameTree} tree
     */
    constructor(profile, metric, tree) {
        this.profile = profile;
        this.metric = metric;
        this.tree = tree;
        /** @type {Uint8Array | null} The functions that a search found. */
        this.marked = null;
    }

    /**
     * Gives a graph its tooltips.
     * @param {FlameCanvas} graph
     */
    explain(graph) {
        graph.canvas.addEventListener("mousemove", (event) => {
            const branch = graph.branchAt(event);
            graph.canvas.style.cursor = branch ? "pointer" : "";
            if (branch) showTip(event, this.name(branch), this.costs(branch), this.place(branch));
            else hideTip();
        });
        graph.canvas.addEventListener("mouseleave", hideTip);
    }

    /** @param {Branch} branch */
    name({ kind, id }) {
        if (kind === "root") return "all";
        return kind === "thread" ? this.profile.threads[id].label : this.profile.functions[id].name;
    }

    /**
     * The line is that of its heaviest stack.
     * @param {Branch} branch
     */
    place({ kind, id, stacks }) {
        if (kind !== "function") return kind === "thread" ? "thread" : "";
        const { node, width } = this.tree.stacks;
        const heaviest = stacks.reduce((most, stack) => (width[stack] > width[most] ? stack : most));
        const place = placesOf(this.profile, node[heaviest]).find((each) => each.function === id);
        const origin = this.profile.origins[this.profile.functions[id].origin];
        return [place && fileAndLine(place), origin.name].filter(Boolean).join(" in ");
    }

    /**
     * @param {Branch} branch
     * @returns {[string, string][]}
     */
    costs({ value, before }) {
        const { unit } = this.metric;
        if (!this.profile.comparison)
            return [["Total", `${formatValue(value, unit)} (${formatShare(value, this.tree.root.value)})`]];
        return [
            ["Old", formatValue(before, unit)],
            ["New", formatValue(value, unit)],
            ["Change", `${formatChange(value - before, unit)} (${formatGrowth(before, value)})`],
        ];
    }

    /**
     * @param {Branch} branch
     * @returns {Look}
     */
    look(branch) {
        const entry = branch.kind === "function" ? this.profile.functions[branch.id] : null;
        const found = Boolean(entry && this.marked?.[branch.id]);
        let colour = originColour({ hue: 220, saturation: 8 }, { shade: 4, drift: 0 });
        if (this.profile.comparison) colour = changeColour(branch.before, branch.value);
        else if (found) colour = matchColour();
        else if (entry) colour = originColour(this.profile.origins[entry.origin], entry);
        return { label: this.name(branch), colour, faded: this.marked !== null && !found };
    }

    /**
     * The origins that cover most of a graph.
     * @param {FlameCanvas} graph
     * @returns {[string, string][]}
     */
    legendEntries(graph) {
        const { comparison, functions, origins } = this.profile;
        if (comparison) {
            return [
                ["new", changeColour(0, 1)],
                ["grew", changeColour(3, 4)],
                ["unchanged", changeColour(1, 1)],
                ["shrank", changeColour(4, 3)],
                ["gone", changeColour(1, 0)],
            ];
        }
        const areas = origins.map((origin) => ({ origin, pixels: 0 }));
        for (const { branch, width } of graph.rows.flat()) {
            if (branch.kind === "function") areas[functions[branch.id].origin].pixels += width;
        }
        const largest = areas.filter(({ pixels }) => pixels > 0).sort((a, b) => b.pixels - a.pixels);
        return largest.slice(0, LEGEND_ENTRIES).map(({ origin }) => [origin.name, originColour(origin)]);
    }
}
