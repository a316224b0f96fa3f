// The controls of the scope, above every view, and what must be known to read a view that is cut or filtered.

import { html, note, picker } from "./dom.js";
import { compareText, formatMoment, formatShare, formatValue } from "./format.js";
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
    const threads = profile.threads.filter((_, i) => inProcess[i]);
    // Threads inherit the name of the first, which would therefore choose them all.
    const inherited = new Set(threads.filter(({ name, role }) => name !== role).map(({ name }) => name));
    const labels = new Set(threads.map(({ label, tid }) => (tid && inherited.has(label) ? `${label}/${tid}` : label)));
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
    const text = (/** @type {number} */ ns) => (ns % 1e6 ? `${ns}ns` : `${ns / 1e6}ms`);
    return `--from ${text(from_ns)} --to ${text(to_ns)}`;
}

/**
 * What the text's warnings say of the same stretch.
 * @param {Scope} scope
 */
function cutRemarks(scope) {
    const pieces = scope.pieces.filter((own) => own.length > 0);
    const longest = (/** @type {number[]} */ times) =>
        formatValue(
            times.reduce((a, b) => Math.max(a, b), 1e6),
            "ns",
        );
    const sums = longest(pieces.flatMap((own) => [own[0].from_period_ns, own[own.length - 1].to_period_ns]));
    const levels = longest(pieces.flat().map(({ levels_ns }) => levels_ns));
    const [waiting, bytes] = ["blocked", "alloc-bytes"].map((name) => {
        const { rows, kept, total } = scope.select(scope.table(name), scope.inProcess);
        const lumped = kept.filter((row) => !scope.profile.threads[rows.thread[row]].tid);
        return formatShare(
            lumped.reduce((sum, row) => sum + rows.value[row], 0),
            total,
        );
    });
    const estimated = scope.profile.tables.filter((table) => table.name === table.metric && scope.estimates(table));
    return [
        `Cut as by ${stretchOptions(scope)}, at a resolution of ${sums} for what adds up and of ${levels} for the levels of memory.`,
        "Findings, leaks, histograms, acquisitions, counters and pools are not cut.",
        (waiting !== "0%" || bytes !== "0%") &&
            `${waiting} of the waiting and ${bytes} of the allocated bytes are under [smaller stacks], in no thread's figures.`,
        estimated.length > 0 &&
            `The stacks of ${estimated.map(({ name }) => name).join(", ")} are estimated step by step.`,
    ];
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
    const remarks = [
        ...(scope.isCut ? cutRemarks(scope) : []),
        scope.isPart && "Figures shown as ? are not known for this part of the run.",
    ];
    return [
        controls,
        filters &&
            note(
                html("b", {}, "Filtered"),
                " by ",
                html("code", {}, filters),
                ". What did not pass is not in this page.",
            ),
        scope.isPart && note(remarks.filter(Boolean).join(" ")),
    ];
}
