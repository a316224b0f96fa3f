// The findings, each of which opens to show what it rests on.

import { card, html, note } from "./dom.js";
import { formatValue } from "./format.js";
import { deadlockLists, lockSections, orderLists } from "./locks.js";
import { cycleLists, lostMappingList, residentParts, retainerList } from "./memory.js";
import { Scope } from "./scope.js";
import { stretchOptions } from "./scope_bar.js";
import { opening, openingRow, siteList, stackList } from "./sites.js";
import { flameLink } from "./state.js";
import { threadTable, waitingList } from "./threads.js";
import { slowWaitList } from "./waits.js";

/** @import { Child } from "./dom.js" */
/** @import { Finding } from "./types.js" */

/** @param {Finding} finding */
function chainList({ chain }) {
    const rows = chain.map(({ thread, site, kind, lock, time_ns, functions }) => {
        const deed = kind === "running" ? (site ? "ran up to" : "ran") : "waited in";
        const row = openingRow(
            `${thread} ${deed} ${site ?? ""}`,
            formatValue(time_ns, "ns"),
            [lock && `for ${lock}`],
            () => [functions.length ? stackList(functions) : note("It made no call that was recorded.")],
        );
        return html("li", {}, row);
    });
    return rows.length > 0 && html("ol", { class: "chain" }, ...rows);
}

/** @type {Partial<Record<string, (scope: Scope, finding: Finding) => Child[]>>} By the finding's kind. */
const EVIDENCE = {
    "out-of-memory": (_, { failure }) => [stackList(failure?.functions ?? [])],
    deadlock: ({ report }) => deadlockLists(report),
    hang: (scope) => [waitingList(scope)],
    "lock-order": ({ report }) => orderLists(report),
    lock: (scope, { text }) =>
        lockSections(scope)
            .find(({ name }) => text.startsWith(`${name}:`))
            ?.draw() ?? [],
    spike: (scope) => [slowWaitList(scope)],
    starvation: (scope) => [threadTable(scope)],
    unexplained: (scope) => [threadTable(scope)],
    leak: ({ report }) => cycleLists(report),
    "lost-mapping": ({ report }) => lostMappingList(report),
    retention: ({ report }) => [retainerList(report)],
    fragmentation: ({ report }) => residentParts(report.memory[0]?.last_rss),
    mapped: ({ report }) => residentParts(report.memory[0]?.rss),
};

/**
 * Its figures are of what the finding is about, whatever is chosen.
 * @param {Scope} chosen
 * @param {Finding} finding
 * @returns {Child[]}
 */
function evidence({ profile, process }, finding) {
    const { kind, metric } = finding;
    const id = profile.processes.length > 1 ? (finding.process ?? profile.processes[process]?.id) : "";
    const state = { process: id, thread: "", from: "", to: "" };
    const scope = new Scope(profile, state);
    const table = kind === "stall" ? "stalls" : kind === "idle" ? kind : metric;
    const hasSites = table && scope.table(table) && !["lock", "spike"].includes(kind);
    const parts = [
        chainList(finding),
        ...(EVIDENCE[kind]?.(scope, finding) ?? []),
        hasSites && siteList(scope, table, scope.part(table), kind),
        metric && scope.table(metric) && html("a", { href: flameLink(metric, state) }, `Flame graph of ${metric}`),
    ];
    return parts.some(Boolean) ? parts : [threadTable(scope)];
}

/** @param {Scope} scope */
export function findingsCard(scope) {
    const items = scope.report.findings.map((finding) => {
        const tag = html("span", { class: "tag", "data-kind": finding.kind }, finding.kind);
        const summary = [tag, html("span", { class: "sentence" }, finding.text)];
        return html(
            "li",
            {},
            opening(summary, () => evidence(scope, finding)),
        );
    });
    const options = [scope.isCut && stretchOptions(scope), scope.thread && `--thread '${scope.thread}'`].filter(
        Boolean,
    );
    return card(
        "Findings",
        items.length ? html("ul", { id: "findings" }, ...items) : note("Nothing stands out."),
        options.length > 0 &&
            note(
                "These are of all threads and the whole run. For this part's: ",
                html("code", {}, `analyzer ${options.join(" ")} PROFILE`),
            ),
    );
}
