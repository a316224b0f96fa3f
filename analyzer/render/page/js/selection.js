// The metric and search that the flame graph and the table of functions share, with their controls.

import { emptyState, html, picker, recordCommand } from "./dom.js";
import { flattenStacks } from "./stacks.js";
import { amendState, navigate } from "./state.js";

/** @import { Choice } from "./dom.js" */
/** @import { Part, Scope } from "./scope.js" */
/** @import { Stacks } from "./stacks.js" */
/** @import { State } from "./state.js" */
/** @import { Profile, Table } from "./types.js" */

/** @type {{ part: Part, stacks: Stacks } | undefined} */
let lastSelection;

/**
 * @param {Profile} profile
 * @param {State} state
 */
export function chosenMetric({ tables, metric }, state) {
    const named = (/** @type {string | undefined} */ name) => tables.find((table) => table.name === name);
    return named(state.metric) ?? named(metric) ?? tables[0];
}

/**
 * @param {Scope} scope
 * @param {Table} metric
 */
export function chosenStacks(scope, metric) {
    const part = scope.part(metric.name);
    if (lastSelection?.part !== part) lastSelection = { part, stacks: flattenStacks(scope.profile, part) };
    return lastSelection.stacks;
}

/**
 * Marks the functions that hold the text, or match it as a regular expression. Case matters only once it has a capital.
 * @param {Profile} profile
 * @param {string} search
 */
export function searchFunctions(profile, search) {
    const flags = /(?<!\\)[A-Z]/.test(search) ? "" : "i";
    const patterns = [new RegExp(search.replace(/[^\w\s]/g, "\\$&"), flags)];
    try {
        patterns.push(new RegExp(search, flags));
    } catch {
        // It is only text.
    }
    return Uint8Array.from(profile.functions, ({ name }) => Number(patterns.some((pattern) => pattern.test(name))));
}

/**
 * @param {Profile} profile
 * @param {State} state
 */
export function selectionControls(profile, state) {
    const chosen = chosenMetric(profile, state);
    const offered = profile.tables.filter((table) => table === chosen || table.name === table.metric);
    /** @type {Choice[]} */
    const metrics = offered.map(({ name, rows }) => [name, rows.value.length ? name : `${name} (none)`]);
    const search = html("input", { id: "search", type: "search", placeholder: "Name or regex", value: state.search });
    search.ariaLabel = "Search functions by name or regular expression";
    search.spellcheck = false;
    search.addEventListener("input", () => amendState({ search: search.value }));
    return [picker("metric", "Metric", metrics, chosen.name, (name) => navigate({ metric: name })), search];
}

/**
 * Why the selection has no stacks.
 * @param {Scope} scope
 * @param {Table} metric
 */
export function emptySelection(scope, metric) {
    const { profile } = scope;
    const { name, rows, recorded, event } = metric;
    if (recorded && !scope.knows(metric))
        return emptyState(`${name} is not known here`, "It was not kept for this thread, process or stretch.");
    if (rows.value.length) return emptyState(`No ${name} here`, "Choose another thread, stretch or function.");
    if (!recorded) return emptyState(`${name} was not recorded`, `It needs the ${event} event:`, recordCommand(event));
    return emptyState(
        `No ${name}`,
        profile.filters ? "None passes the filters." : "It was recorded, and there was none.",
    );
}
