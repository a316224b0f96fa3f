// The metric, thread and search that the flame graph and the table of functions share, with their controls.

import { emptyState, html, picker, recordCommand } from "./dom.js";
import { compareText } from "./format.js";
import { selectStacks } from "./stacks.js";
import { amendState, navigate } from "./state.js";

/** @import { Stacks } from "./stacks.js" */
/** @import { State } from "./state.js" */
/** @import { Metric, Profile } from "./types.js" */

/** @type {{ key: string, stacks: Stacks } | undefined} */
let lastSelection;

/**
 * @param {Profile} profile
 * @param {State} state
 */
export function chosenMetric(profile, state) {
    const named = (/** @type {string | undefined} */ name) => profile.metrics.find((metric) => metric.name === name);
    return named(state.metric) ?? named(profile.metric) ?? profile.metrics[0];
}

/**
 * @param {Profile} profile
 * @param {State} state
 */
export function chosenStacks(profile, state) {
    const metric = chosenMetric(profile, state);
    const key = `${metric.name} ${state.thread ?? ""}`;
    if (lastSelection?.key !== key) {
        const keep = (/** @type {number} */ thread) => !state.thread || profile.threads[thread] === state.thread;
        lastSelection = { key, stacks: selectStacks(profile, metric, keep) };
    }
    return lastSelection.stacks;
}

/**
 * Marks the functions that a search finds. Case matters only once the search has a capital, and what is not a
 * regular expression, such as `operator[`, is taken literally.
 * @param {Profile} profile
 * @param {string} search
 */
export function searchFunctions(profile, search) {
    const flags = /(?<!\\)[A-Z]/.test(search) ? "" : "i";
    let pattern;
    try {
        pattern = new RegExp(search, flags);
    } catch {
        pattern = new RegExp(search.replace(/[^\w\s]/g, "\\$&"), flags);
    }
    return Uint8Array.from(profile.functions, ({ name }) => Number(pattern.test(name)));
}

/**
 * @param {string[]} names
 * @param {string} chosen
 */
export function threadPicker(names, chosen) {
    /** @type {[string, string][]} */
    const choices = names.toSorted(compareText).map((name) => [name, name]);
    return picker("thread", "Thread", [["", "All threads"], ...choices], chosen, (thread) => navigate({ thread }));
}

/**
 * @param {Profile} profile
 * @param {State} state
 */
export function selectionControls(profile, state) {
    const metric = chosenMetric(profile, state);
    /** @type {[string, string][]} */
    const metrics = profile.metrics.map(({ name, node }) => [name, node.length ? name : `${name} (none)`]);
    const names = new Set(metric.thread.map((thread) => profile.threads[thread]));
    if (state.thread) names.add(state.thread);
    const search = html("input", { id: "search", type: "search", placeholder: "Search by regex", value: state.search });
    search.ariaLabel = "Search functions by regular expression";
    search.spellcheck = false;
    search.addEventListener("input", () => amendState({ search: search.value }));
    return [
        picker("metric", "Metric", metrics, metric.name, (name) => navigate({ metric: name })),
        threadPicker([...names], state.thread ?? ""),
        search,
    ];
}

/**
 * Why the selection has no stacks.
 * @param {Metric} metric
 */
export function emptySelection(metric) {
    if (metric.node.length) return emptyState(`No ${metric.name} here`, "Choose another thread or function.");
    if (metric.recorded) return emptyState(`No ${metric.name}`, "It was recorded, and there was none.");
    return emptyState(
        `${metric.name} was not recorded`,
        `It needs the ${metric.event} event:`,
        recordCommand(metric.event),
    );
}
