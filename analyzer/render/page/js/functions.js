// The table of functions.

import { originColour } from "./colours.js";
import { card, html, note, swatch } from "./dom.js";
import { formatChange, formatGrowth, formatShare, formatValue } from "./format.js";
import { chosenMetric, chosenStacks, emptySelection, searchFunctions, selectionControls } from "./selection.js";
import { functionCosts } from "./stacks.js";
import { stateLink } from "./state.js";
import { numberColumn, sortableTable } from "./table.js";

/** @import { Unit } from "./format.js" */
/** @import { State } from "./state.js" */
/** @import { Column } from "./table.js" */
/** @import { Profile, View } from "./types.js" */

/**
 * @param {string} title
 * @param {Unit} unit
 * @param {Float64Array} costs
 * @param {number} whole
 * @returns {Column<number>}
 */
function shareColumn(title, unit, costs, whole) {
    const cell = (/** @type {number} */ id) =>
        html(
            "span",
            { class: "share", style: `--share:${(100 * costs[id]) / whole}%` },
            `${formatValue(costs[id], unit)} `,
            html("small", {}, formatShare(costs[id], whole)),
        );
    return { title, key: (id) => costs[id], cell, class: "number" };
}

/**
 * Sorts by the size of the change, so that what shrank is not buried under what stayed the same.
 * @param {string} title
 * @param {Unit} unit
 * @param {Float64Array} before
 * @param {Float64Array} after
 * @returns {Column<number>}
 */
function changeColumn(title, unit, before, after) {
    const cell = (/** @type {number} */ id) => changeText(before[id], after[id], unit);
    return { title, key: (id) => Math.abs(after[id] - before[id]), cell, class: "number" };
}

/**
 * @param {number} before
 * @param {number} after
 * @param {Unit} unit
 */
export function changeText(before, after, unit) {
    const direction = after > before ? "grew" : after < before ? "shrank" : "same";
    if (before === after) return html("span", { class: `change ${direction}` }, html("small", {}, "unchanged"));
    return html(
        "span",
        { class: `change ${direction}` },
        `${formatChange(after - before, unit)} `,
        html("small", {}, formatGrowth(before, after)),
    );
}

/**
 * @param {Profile} profile
 * @returns {Column<number>[]}
 */
function nameColumns({ functions, origins }) {
    const link = (/** @type {number} */ id) => {
        const { name, origin } = functions[id];
        const href = stateLink({ view: "flame", focus: name, reverse: "1", zoom: "", search: "" });
        return html("a", { href }, swatch(originColour(origins[origin])), name);
    };
    return [
        { title: "Function", key: (id) => functions[id].name, cell: link, class: "name" },
        {
            title: "Source",
            key: (id) => functions[id].file || origins[functions[id].origin].name,
            class: "quiet wide-only",
        },
    ];
}

/**
 * @param {Profile} profile
 * @param {State} state
 * @param {number} [pageRows]
 */
export function functionTable(profile, state, pageRows) {
    const { unit } = chosenMetric(profile, state);
    const stacks = chosenStacks(profile, state);
    const now = functionCosts(profile, stacks, stacks.value);
    const old = profile.comparison ? functionCosts(profile, stacks, stacks.before) : null;
    const whole = stacks.value.reduce((sum, value) => sum + value, 0);
    const costs = old
        ? [
              numberColumn("Old total", unit, (/** @type {number} */ id) => old.total[id], "wide-only"),
              numberColumn("New total", unit, (/** @type {number} */ id) => now.total[id], "wide-only"),
              changeColumn("Self change", unit, old.self, now.self),
              changeColumn("Total change", unit, old.total, now.total),
          ]
        : [shareColumn("Self", unit, now.self, whole), shareColumn("Total", unit, now.total, whole)];
    const marked = searchFunctions(profile, state.search ?? "");
    const rows = [...marked.keys()].filter((id) => marked[id] && (now.total[id] || old?.total[id]));
    if (rows.length === 0) return note("No function matches.");
    rows.sort((a, b) => now.total[b] - now.total[a]);
    return sortableTable([...nameColumns(profile), ...costs], rows, old ? "Self change" : "Self", pageRows);
}

/**
 * @param {Profile} profile
 * @param {State} state
 * @returns {View}
 */
export function functionsView(profile, state) {
    const metric = chosenMetric(profile, state);
    const toolbar = html("div", { class: "toolbar" }, ...selectionControls(profile, state));
    const table = html("div", { id: "functions" });
    const help = note(
        `${metric.description}. Self is what a function caused directly; total includes what it called. Click a name for its callers.`,
    );
    const body = chosenStacks(profile, state).count ? card("", help, table) : emptySelection(metric);
    return {
        element: html("div", {}, toolbar, body),
        liveKeys: ["search", "sort"],
        update: (current) => table.replaceChildren(functionTable(profile, current)),
    };
}
