// The flame graph view: its controls, pointer and keys.

import { changeColour, matchColour, originColour } from "./colours.js";
import { hideTip, html, legend, note, showTip } from "./dom.js";
import { FlameCanvas } from "./flame_canvas.js";
import { formatChange, formatGrowth, formatShare, formatValue } from "./format.js";
import { Minimap } from "./minimap.js";
import { chosenMetric, chosenStacks, emptySelection, searchFunctions, selectionControls } from "./selection.js";
import { matchedCost } from "./stacks.js";
import { navigate, stateLink } from "./state.js";
import { branchPath, FlameTree } from "./tree.js";

/** @import { Look } from "./flame_canvas.js" */
/** @import { State, StateKey } from "./state.js" */
/** @import { Branch } from "./tree.js" */
/** @import { Profile, View } from "./types.js" */

const LEGEND_ENTRIES = 8;

/**
 * @param {string} id
 * @param {string} label
 * @param {boolean} on
 * @param {() => void} click
 */
function toggleButton(id, label, on, click) {
    return html("button", { id, "aria-pressed": `${on}`, click }, label);
}

/** @implements {View} */
export class FlameView {
    /** @type {StateKey[]} */
    liveKeys = ["zoom", "search"];

    /**
     * @param {Profile} profile
     * @param {State} state
     */
    constructor(profile, state) {
        this.profile = profile;
        this.metric = chosenMetric(profile, state);
        this.reverse = state.reverse ? state.reverse === "1" : profile.reverse;
        this.split = state.split === "1";
        const focus = profile.functions.findIndex(({ name }) => name === state.focus);
        this.tree = new FlameTree(chosenStacks(profile, state), { reverse: this.reverse, split: this.split, focus });
        this.zoom = this.tree.root;
        /** @type {Uint8Array | null} */
        this.marked = null;
        this.graph = new FlameCanvas((branch) => this.look(branch));
        this.minimap = new Minimap(this.graph);
        this.isNew = true;
        this.matched = html("output", { id: "matched" });
        this.status = html("div", { id: "status", "aria-live": "polite" });
        this.key = html("div");
        this.reset = html("button", { id: "reset", click: () => this.zoomTo(this.tree.root) }, "Reset zoom");
        const plot = html("div", { class: "plot" }, this.graph.element, this.minimap.element);
        const body = html("section", { class: "card flame" }, this.caption(state), plot, this.status);
        this.element = html(
            "div",
            { class: "fill" },
            this.toolbar(state),
            this.tree.root.width ? body : emptySelection(this.metric),
        );
        this.listen();
    }

    /** @param {State} state */
    toolbar(state) {
        return html(
            "div",
            { class: "toolbar" },
            ...selectionControls(this.profile, state),
            this.matched,
            toggleButton("reverse", "Reverse", this.reverse, () =>
                navigate({ reverse: this.reverse ? "0" : "1", zoom: "" }),
            ),
            toggleButton("split", "By thread", this.split, () => navigate({ split: this.split ? "" : "1", zoom: "" })),
            this.reset,
        );
    }

    /** @param {State} state */
    caption(state) {
        const everything = html("a", { href: stateLink({ focus: "", zoom: "", reverse: "" }) }, "Show everything");
        const text = state.focus
            ? note(this.reverse ? "Callers of " : "Calls made by ", html("code", {}, state.focus), ". ", everything)
            : note(this.metric.description);
        return html("header", {}, text, this.key);
    }

    listen() {
        const { canvas } = this.graph;
        canvas.addEventListener("mousemove", (event) => {
            const branch = this.graph.branchAt(event);
            canvas.style.cursor = branch ? "pointer" : "";
            if (branch) showTip(event, this.name(branch), this.costs(branch), this.place(branch));
            else hideTip();
        });
        canvas.addEventListener("mouseleave", hideTip);
        canvas.addEventListener("click", (event) => this.zoomTo(this.graph.branchAt(event)));
    }

    /** @param {string} key */
    press(key) {
        if (!this.graph.element.isConnected) return false;
        const from = this.graph.selected ?? this.zoom;
        if (key.startsWith("Arrow")) this.select(this.graph.neighbour(from, key) ?? from);
        else if (key === "Enter") this.zoomTo(from);
        else if (key === "Backspace") this.zoomTo(this.zoom.parent);
        else return false;
        this.graph.element.focus();
        return true;
    }

    /** @param {Branch | null | undefined} branch */
    zoomTo(branch) {
        if (branch) navigate({ zoom: branchPath(branch) });
    }

    /** @param {State} state */
    update(state) {
        const { root } = this.tree;
        const zoom = this.tree.find(state.zoom ?? "");
        const moved = this.isNew || zoom !== this.zoom;
        this.zoom = zoom;
        this.reset.disabled = this.zoom === root;
        if (!root.width) return;
        this.marked = state.search ? searchFunctions(this.profile, state.search) : null;
        this.matched.value = this.marked ? this.describeMatch(this.marked) : "";
        this.graph.searching = this.marked !== null;
        this.graph.layOut(this.tree, zoom);
        this.key.replaceChildren(legend(this.legendEntries()));
        this.describe(zoom);
        if (this.minimap.element.hidden === this.graph.overflows) {
            this.minimap.element.hidden = !this.graph.overflows;
            this.graph.layOut(this.tree, zoom);
        }
        if (moved && zoom !== root) this.graph.reveal(zoom);
        else if (moved) this.graph.skipTrunk();
        this.isNew = false;
        this.graph.paint();
        this.minimap.paint();
    }

    /** @param {Uint8Array} marked */
    describeMatch(marked) {
        const { root, stacks } = this.tree;
        const { value, before } = matchedCost(stacks, root.stacks, marked);
        if (value + before === 0) return "No match";
        if (this.profile.comparison)
            return `Matched ${formatChange(value - before, this.metric.unit)} (${formatGrowth(before, value)})`;
        return `Matched ${formatShare(value, root.value)} (${formatValue(value, this.metric.unit)})`;
    }

    /** @param {Branch} branch */
    select(branch) {
        this.describe(branch);
        this.graph.reveal(branch);
        this.graph.paint();
    }

    /** @param {Branch} branch */
    describe(branch) {
        const name = this.name(branch);
        const link = (/** @type {string} */ text, /** @type {string} */ reverse) =>
            branch.kind === "function" && html("a", { href: stateLink({ focus: name, reverse, zoom: "" }) }, text);
        const costs = this.costs(branch).map(([label, value]) => `${label} ${value}`);
        this.status.replaceChildren(
            html("code", { title: name }, name),
            html(
                "span",
                {},
                ...[this.place(branch), ...costs].map((text) => text && html("span", {}, text)),
                link("Callers", "1"),
                link("Callees", "0"),
            ),
        );
        this.graph.selected = branch === this.tree.root ? null : branch;
    }

    /** @param {Branch} branch */
    name({ kind, id }) {
        if (kind === "root") return "all";
        return kind === "thread" ? this.profile.threads[id] : this.profile.functions[id].name;
    }

    /** @param {Branch} branch */
    place({ kind, id }) {
        if (kind !== "function") return kind === "thread" ? "thread" : "";
        const { file, origin } = this.profile.functions[id];
        return [file, this.profile.origins[origin].name].filter(Boolean).join(" in ");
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
        let colour = originColour({ hue: 220, saturation: 8 }, 4);
        if (this.profile.comparison) colour = changeColour(branch.before, branch.value);
        else if (found) colour = matchColour();
        else if (entry) colour = originColour(this.profile.origins[entry.origin], entry.shade);
        return { label: this.name(branch), colour, faded: this.marked !== null && !found };
    }

    /**
     * The origins that cover most of the graph.
     * @returns {[string, string][]}
     */
    legendEntries() {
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
        for (const { branch, width } of this.graph.rows.flat()) {
            if (branch.kind === "function") areas[functions[branch.id].origin].pixels += width;
        }
        const largest = areas.filter(({ pixels }) => pixels > 0).sort((a, b) => b.pixels - a.pixels);
        return largest.slice(0, LEGEND_ENTRIES).map(({ origin }) => [origin.name, originColour(origin)]);
    }
}
