// The flame graph view: its controls, pointer and keys.

import { html, legend, note } from "./dom.js";
import { FlameCanvas } from "./flame_canvas.js";
import { formatChange, formatGrowth, formatShare, formatValue } from "./format.js";
import { Frames } from "./frames.js";
import { Minimap } from "./minimap.js";
import { chosenMetric, chosenStacks, emptySelection, searchFunctions, selectionControls } from "./selection.js";
import { matchedCost } from "./stacks.js";
import { navigate, stateLink } from "./state.js";
import { branchPath, FlameTree } from "./tree.js";

/** @import { Scope } from "./scope.js" */
/** @import { State, StateKey } from "./state.js" */
/** @import { Branch } from "./tree.js" */
/** @import { View } from "./types.js" */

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
     * @param {Scope} scope
     * @param {State} state
     */
    constructor(scope, state) {
        const { profile } = scope;
        this.profile = profile;
        this.metric = chosenMetric(profile, state);
        this.reverse = state.reverse ? state.reverse === "1" : profile.reverse;
        this.split = state.split === "1";
        const focus = profile.functions.findIndex(({ name }) => name === state.focus);
        this.tree = new FlameTree(chosenStacks(scope, this.metric), {
            reverse: this.reverse,
            split: this.split,
            focus,
        });
        this.zoom = this.tree.root;
        this.frames = new Frames(profile, this.metric, this.tree);
        this.graph = new FlameCanvas((branch) => this.frames.look(branch), {
            id: "flame",
            tabindex: 0,
            role: "application",
        });
        this.graph.element.ariaLabel = "Flame graph. Arrow keys move, Enter zooms in, Backspace zooms out.";
        this.graph.canvas.addEventListener("click", (event) => this.zoomTo(this.graph.branchAt(event)));
        this.frames.explain(this.graph);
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
            this.tree.root.width ? body : emptySelection(scope, this.metric),
        );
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

    /** @param {string} key */
    press(key) {
        if (!this.graph.element.isConnected) return false;
        const from = this.graph.selected ?? this.zoom;
        if (key.startsWith("Arrow")) this.select(this.graph.neighbour(from, key) ?? from);
        else if (key === "n" || key === "N") this.select(this.nextMatch(key === "n" ? 1 : -1) ?? from);
        else if (key === "Enter") this.zoomTo(from);
        else if (key === "Backspace") this.zoomTo(this.zoom.parent);
        else return false;
        this.graph.element.focus();
        return true;
    }

    /**
     * Steps through the matches that are drawn, widest first.
     * @param {number} step
     */
    nextMatch(step) {
        const drawn = this.graph.rows.flat().map(({ branch }) => branch);
        const matches = drawn.filter(({ kind, id }) => kind === "function" && this.frames.marked?.[id]);
        matches.sort((a, b) => b.width - a.width);
        const at = matches.findIndex((branch) => branch === this.graph.selected);
        return matches.at(at < 0 ? 0 : (at + step) % matches.length);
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
        this.reset.ariaDisabled = `${this.zoom === root}`;
        if (!root.width) return;
        const marked = state.search ? searchFunctions(this.profile, state.search) : null;
        this.frames.marked = marked;
        this.matched.value = marked ? this.describeMatch(marked) : "";
        this.graph.searching = marked !== null;
        this.graph.layOut(this.tree, zoom);
        this.key.replaceChildren(legend(this.frames.legendEntries(this.graph)));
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
        const name = this.frames.name(branch);
        const link = (/** @type {string} */ text, /** @type {string} */ reverse) =>
            branch.kind === "function" && html("a", { href: stateLink({ focus: name, reverse, zoom: "" }) }, text);
        const costs = this.frames.costs(branch).map(([label, value]) => `${label} ${value}`);
        this.status.replaceChildren(
            html("code", { title: name }, name),
            html(
                "span",
                {},
                ...[this.frames.place(branch), ...costs].map((text) => text && html("span", {}, text)),
                link("Callers", "1"),
                link("Callees", "0"),
            ),
        );
        this.graph.selected = branch === this.tree.root ? null : branch;
    }
}
