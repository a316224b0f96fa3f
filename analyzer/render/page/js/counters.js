// The counters that the program keeps through prof.h.

import { card, emptyState, html } from "./dom.js";
import { numberColumn, sortableTable } from "./table.js";

/** @import { Scope } from "./scope.js" */
/** @import { Column } from "./table.js" */
/** @import { Counter, View } from "./types.js" */

/**
 * A figure that only one kind of counter has.
 * @param {"scope" | "pool"} kind
 * @param {"time_ns" | "mean_ns" | "max_ns" | "blocked_ns" | "live_bytes"} key
 */
function ofKind(kind, key) {
    return (/** @type {Counter} */ counter) => ([kind, "mixed"].includes(counter.kind) ? counter[key] : null);
}

/**
 * @param {Scope} scope
 * @returns {View}
 */
export function countersView(scope) {
    const { counters } = scope.report;
    if (counters.length === 0) {
        const example = "#include <prof.h>\n\nvoid handle(void) {\n    PROF_FUNCTION();\n    ...\n}";
        const advice = "Build with -DPROF_ENABLE, and mark functions to count their calls, time and memory:";
        return { element: html("div", {}, emptyState("This program has no counters", advice, example)) };
    }
    /** @type {Column<Counter>[]} */
    const columns = [
        { title: "Counter", key: (counter) => counter.name, class: "name" },
        { title: "Thread", key: (counter) => `${counter.role} (${counter.tid})`, class: "quiet" },
        numberColumn("Calls", "count", (counter) => counter.calls),
        numberColumn("Time", "ns", ofKind("scope", "time_ns")),
        numberColumn("Mean", "ns", ofKind("scope", "mean_ns")),
        numberColumn("Longest", "ns", ofKind("scope", "max_ns")),
        numberColumn("Blocked", "ns", ofKind("scope", "blocked_ns")),
        numberColumn("Allocated", "bytes", (counter) => (counter.kind === "count" ? null : counter.alloc_bytes)),
        numberColumn("Live", "bytes", ofKind("pool", "live_bytes")),
    ];
    const chosen = counters.filter(({ thread, role, tid }) => scope.keeps({ name: thread, role, tid }));
    return { element: html("div", {}, card("", sortableTable("counters", columns, chosen, "Time"))) };
}
