// The table of functions.

import { originColour } from "./colours.js";
import { card, html, note, swatch } from "./dom.js";
import { formatChange, formatGrowth, formatShare, formatValue } from "./format.js";
import { chosenMetric, emptySelection, searchFunctions, selectionControls } from "./selection.js";
import { functionCosts } from "./stacks.js";
import { stateLink } from "./state.js";
import { numberColumn, sortableTable } from "./table.js";

/** @import { Unit } from "./format.js" */
/** @import { Part, Scope } from "./scope.js" */
/** @import { State } from "./state.js" */
/** @import { Column } from "./table.js" */
/** @import { Profile, Table, View } from "./types.js" */
/** @typedef {ReturnType<typeof functionCosts>} Costs */

/** @type {WeakMap<Part, [now: Costs, old: Costs | undefined]>} Sorting and searching need them again. */
const knownCosts = new WeakMap();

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
 * Sorts from most grown to most shrunk, and what stayed the same last.
 * @param {string} title
 * @param {Unit} unit
 * @param {Float64Array} before
 * @param {Float64Array} after
 * @returns {Column<number>}
 */
function changeColumn(title, unit, before, after) {
    const cell = (/** @type {number} */ id) => changeText(before[id], after[id], unit);
    return { title, key: (id) => after[id] - before[id] || -Number.MAX_SAFE_INTEGER, cell, class: "number" };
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
function nameColumns({ functions, origins, places }) {
    const files = functions.map(() => "");
    for (const { function: id, file } of places) files[id] = files[id] && file !== files[id] ? "several files" : file;
    const link = (/** @type {number} */ id) => {
        const { name, origin } = functions[id];
        const href = stateLink({ view: "flame", focus: name, reverse: "1", zoom: "", search: "" });
        return html("a", { href }, swatch(originColour(origins[origin])), name);
    };
    return [
        { title: "Function", key: (id) => functions[id].name, cell: link, class: "name" },
        {
            title: "Source",
            key: (id) => files[id] || origins[functions[id].origin].name,
            class: "quiet wide-only",
        },
    ];
}

/**
 * A comparison lists what did not change only when it is searched for.
 * @param {Scope} scope
 * @param {Table} metric
 * @param {string} search
 * @param {number} [pageRows]
 */
export function functionTable(scope, { name, unit }, search, pageRows) {
    const { profile } = scope;
    const part = scope.part(name);
    const [now, old] = knownCosts.get(part) ?? [
        functionCosts(profile, part, part.rows.value),
        part.rows.before && functionCosts(profile, part, part.rows.before),
    ];
    knownCosts.set(part, [now, old]);
    const costs = old
        ? [
              numberColumn("Old total", unit, (/** @type {number} */ id) => old.total[id], "wide-only"),
              numberColumn("New total", unit, (/** @type {number} */ id) => now.total[id], "wide-only"),
              changeColumn("Self change", unit, old.self, now.self),
              changeColumn("Total change", unit, old.total, now.total),
          ]
        : [shareColumn("Self", unit, now.self, part.total), shareColumn("Total", unit, now.total, part.total)];
    const marked = searchFunctions(profile, search);
    const isListed = (/** @type {number} */ id) =>
        old && !search
            ? now.total[id] !== old.total[id] || now.self[id] !== old.self[id]
            : now.total[id] || old?.total[id];
    const rows = [...marked.keys()].filter((id) => marked[id] && isListed(id));
    if (rows.length === 0) return note(search ? "No function matches." : `No function's ${name} changed.`);
    rows.sort((a, b) => now.total[b] - now.total[a]);
    return sortableTable(
        "functions",
        [...nameColumns(profile), ...costs],
        rows,
        old ? "Self change" : "Self",
        pageRows,
    );
}

/**
 * @param {Scope} scope
 * @param {State} state
 * @returns {View}
 */
export function functionsView(scope, state) {
    const metric = chosenMetric(scope.profile, state);
    const toolbar = html("div", { class: "toolbar" }, ...selectionControls(scope.profile, state));
    const table = html("div", { id: "functions" });
    const help = note(
        `${metric.description}. Self is what has its site in a function; total includes all that it called. Click a name for its callers.`,
    );
    const body = scope.part(metric.name).kept.length ? card("", help, table) : emptySelection(scope, metric);
    return {
        element: html("div", {}, toolbar, body),
        liveKeys: ["search", "sort"],
        update: (current) => table.replaceChildren(functionTable(scope, metric, current.search ?? "")),
    };
}
