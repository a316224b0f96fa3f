// The controls of the scope, above every view, and what must be known to read a view that is cut or filtered.

import { html, note, picker } from "./dom.js";
import { compareText, formatMoment, formatValue } from "./format.js";
import { navigate, stateLink } from "./state.js";

/** @import { Choice } from "./dom.js" */
/** @import { Scope } from "./scope.js" */

/** @param {Scope} scope */
function processPicker({ profile, process: chosen }) {
    /** @type {Choice[]} */
    const choices = profile.report.processes.map(({ id, program, pid, totals }) => [
        id,
        `${program} (${pid})${totals["peak-bytes"] ? `, ${formatValue(totals["peak-bytes"], "bytes")}` : ""}`,
    ]);
    const change = (/** @type {string} */ process) => navigate({ process, thread: "", wait: "", zoom: "" });
    const all = `All ${choices.length}`;
    return picker("process", "Process", [["", all], ...choices], profile.processes[chosen]?.id ?? "", change);
}

/** @param {Scope} scope */
function threadPicker({ profile, inProcess, thread: chosen }) {
    const labels = new Set(profile.threads.filter((_, i) => inProcess[i]).map(({ label }) => label));
    if (chosen) labels.add(chosen);
    /** @type {Choice[]} */
    const choices = [...labels].sort(compareText).map((label) => [label, label]);
    return picker("thread", "Thread", [["", "All"], ...choices], chosen, (thread) => navigate({ thread }));
}

/**
 * @param {Scope} scope
 * @param {"from" | "to"} key
 */
function stretchPicker(scope, key) {
    const [first, end] = key === "from" ? [0, scope.endStep] : [scope.firstStep + 1, scope.profile.steps.count + 1];
    const valueAt = (/** @type {number} */ ns) =>
        scope.stretch(ns, ns === scope.timeOf(end - 1) && key === "to" ? Infinity : ns)[key] ?? "";
    const times = Array.from({ length: end - first }, (_, i) => scope.timeOf(first + i));
    /** @type {Choice[]} */
    const choices = times.map((ns) => [valueAt(ns), formatMoment(ns)]);
    const label = key === "from" ? "From" : "to";
    return picker(key, label, choices, valueAt(scope[`${key}_ns`]), (value) => navigate({ [key]: value }));
}

/** @param {Scope} scope */
export function stretchOptions({ from_ns, to_ns }) {
    return `--from ${Math.floor(from_ns / 1e6)}ms --to ${Math.ceil(to_ns / 1e6)}ms`;
}

/** @param {Scope} scope */
export function scopeBar(scope) {
    const { filters, processes, steps } = scope.profile;
    const everything = stateLink({ process: "", thread: "", from: "", to: "", zoom: "" });
    const controls = html(
        "div",
        { class: "toolbar" },
        processes.length > 1 && processPicker(scope),
        threadPicker(scope),
        steps.count > 1 && stretchPicker(scope, "from"),
        steps.count > 1 && stretchPicker(scope, "to"),
        Boolean(scope.isCut || scope.thread || scope.process >= 0) &&
            html("a", { id: "whole", href: everything }, "Whole run"),
    );
    const cut = `Cut as by ${stretchOptions(scope)}. Findings, leaks, histograms, percentiles and counters are not cut.`;
    return [
        controls,
        filters &&
            note(
                html("b", {}, "Filtered"),
                " by ",
                html("code", {}, filters),
                ". What did not pass is not in this page.",
            ),
        scope.isCut && note(cut),
    ];
}
