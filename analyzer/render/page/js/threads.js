// Where each thread's time went, and what it was waiting in at the end.

import { card, figures, html, legend, note, pagedList, withTip } from "./dom.js";
import { formatShare, formatValue } from "./format.js";
import { openingRow, sitesCard, stackList } from "./sites.js";
import { stateLink } from "./state.js";
import { numberColumn, sortableTable } from "./table.js";
import { timelinePanel } from "./timeline.js";
import { slowWaitList } from "./waits.js";

/** @import { Figure } from "./dom.js" */
/** @import { Scope } from "./scope.js" */
/** @import { Column } from "./table.js" */
/** @import { Thread, View, Wait } from "./types.js" */

const PAGE_WAITS = 30;

/** @type {{ label: string, colour: string, ns: (thread: Thread) => number }[]} */
const TIME_PARTS = [
    { label: "on a CPU", colour: "var(--cpu)", ns: (thread) => thread.cpu_ns ?? 0 },
    { label: "waiting for a CPU", colour: "var(--runqueue)", ns: (thread) => thread.runqueue_ns ?? 0 },
    { label: "blocked on a lock", colour: "var(--lock)", ns: (thread) => thread.lock_ns },
    {
        label: "otherwise blocked",
        colour: "var(--blocked)",
        ns: (thread) => Math.max(0, thread.blocked_ns - thread.lock_ns - thread.idle_ns),
    },
    { label: "idle", colour: "var(--idle)", ns: (thread) => thread.idle_ns },
    {
        label: "unexplained",
        colour: "var(--unexplained)",
        ns: (thread) => thread.unexplained_ns ?? Math.max(0, thread.lifetime_ns - thread.blocked_ns),
    },
];

/**
 * The report's threads that are chosen. In a stretch they have only what their rows tell: the kernel's times are of a
 * whole life.
 * @param {Scope} scope
 * @returns {Thread[]}
 */
function chosenThreads(scope) {
    const threads = scope.report.threads.filter((thread) => scope.keeps(thread));
    if (!scope.isCut) return threads;
    const { profile } = scope;
    const ids = new Map(
        profile.threads.map(({ process, tid, name }, id) => [`${profile.processes[process].id} ${tid} ${name}`, id]),
    );
    const sums = ["blocked", "idle", "lock-stalls", "lock-wait", "alloc-bytes"].map((name) =>
        scope.partsBy(name, "thread"),
    );
    return threads.flatMap((thread) => {
        const id = ids.get(`${thread.process} ${thread.tid} ${thread.name}`) ?? 0;
        const { start_ns, end_ns, lifetime_ns: all_ns } = profile.threads[id];
        const within_ns = Math.min(end_ns, scope.to_ns) - Math.max(start_ns, scope.from_ns);
        const lifetime_ns = Math.floor(within_ns * (all_ns / (end_ns - start_ns)));
        const [blocked_ns, idle_ns, lock_ns, wait_ns, bytes] = sums.map((parts) => parts.get(id)?.total ?? 0);
        const all = { blocked: blocked_ns, "lock-wait": wait_ns, "alloc-bytes": bytes };
        const totals = Object.fromEntries(Object.entries(all).filter(([name]) => name in thread.totals));
        const unknown = { cpu_ns: null, runqueue_ns: null, unexplained_ns: null };
        return lifetime_ns > 0 ? [{ ...thread, ...unknown, lifetime_ns, blocked_ns, idle_ns, lock_ns, totals }] : [];
    });
}

/** @param {Thread} thread */
function timeBar(thread) {
    const parts = TIME_PARTS.filter(({ ns }) => ns(thread) > 0);
    /** @type {Figure[]} */
    const rows = parts.map(({ label, ns, colour }) => [
        label,
        `${formatValue(ns(thread), "ns")} (${formatShare(ns(thread), thread.lifetime_ns)})`,
        colour,
    ]);
    const description = rows.map(([label, time]) => `${label} ${time}`).join(", ") || "no time";
    return html(
        "div",
        { class: "stacked-bar", role: "img", "aria-label": description, ...withTip(thread.role, rows) },
        ...parts.map(({ colour, ns }) => html("span", { style: `flex:${ns(thread)};background:${colour}` })),
    );
}

/**
 * @param {Pick<Thread, "role" | "tid" | "holds">} thread
 * @param {Wait} wait
 */
export function waitDetails({ role, tid, holds }, wait) {
    const facts = [
        `in ${wait.call ?? wait.kind}`,
        wait.lock && `wants ${wait.lock}`,
        holds.length > 0 && `holds ${holds.join(", ")}`,
    ];
    return openingRow(`${role} (${tid})`, `for ${formatValue(wait.for_ns, "ns")}`, facts, () => [
        stackList(wait.functions),
    ]);
}

/** @param {Scope} scope */
export function waitingList(scope) {
    const threads = scope.to_ns < scope.profile.steps.end_ns ? [] : chosenThreads(scope);
    const waiting = threads.flatMap((thread) => (thread.waiting ? [{ thread, wait: thread.waiting }] : []));
    waiting.sort((a, b) => b.wait.for_ns - a.wait.for_ns);
    const list = html("div", { class: "waiting" });
    const more = pagedList("waiting", list, waiting, ({ thread, wait }) => waitDetails(thread, wait), PAGE_WAITS);
    return waiting.length > 0 && html("div", {}, list, more);
}

/** @param {Scope} scope */
export function threadTable(scope) {
    const link = (/** @type {Thread} */ { tid, role }) =>
        html("a", { href: stateLink({ view: "threads", thread: `${role}/${tid}`, zoom: "" }) }, role);
    /** @type {Column<Thread>[]} */
    const columns = [
        { title: "Thread", key: (thread) => thread.role, cell: link, class: "name fitted" },
        { title: "TID", key: (thread) => thread.tid, class: "number quiet wide-only" },
        numberColumn("Lifetime", "ns", (thread) => thread.lifetime_ns),
        {
            title: "Share of lifetime",
            key: (thread) => (thread.blocked_ns - thread.idle_ns) / (thread.lifetime_ns || 1),
            cell: timeBar,
            class: "bars",
        },
        numberColumn("CPU", "ns", (thread) => thread.cpu_ns, "wide-only"),
        numberColumn("Blocked", "ns", (thread) => thread.totals.blocked, "wide-only"),
        numberColumn("Lock wait", "ns", (thread) => thread.totals["lock-wait"], "wide-only"),
        numberColumn("Allocated", "bytes", (thread) => thread.totals["alloc-bytes"], "wide-only"),
    ];
    return html(
        "div",
        {},
        legend(TIME_PARTS.map(({ label, colour }) => [label, colour])),
        !("blocked" in scope.report.totals) && note("Waits show as unexplained: record them with --events +blocking."),
        scope.isCut && note("In a stretch, time on a CPU is not known, and shows as unexplained."),
        sortableTable("threads", columns, chosenThreads(scope), "Lifetime"),
    );
}

/**
 * @param {Scope} scope
 * @param {Thread} thread
 */
function percentilesCard({ report, isCut }, { role, tid, histograms }) {
    /** @type {Figure[]} */
    const tails = report.distributions.flatMap(({ name: kind, unit }) => {
        const p99 = histograms[kind]?.p99;
        return p99 === undefined ? [] : [[`p99 of ${kind}`, formatValue(p99, unit)]];
    });
    const link = html("a", { href: stateLink({ view: "histograms" }) }, "Histograms");
    return card(
        "",
        html("header", {}, html("h2", { id: "one-thread" }, `${role} (${tid})`), link),
        figures(tails),
        isCut && note("Of its whole life."),
    );
}

/**
 * @param {Scope} scope
 * @returns {View}
 */
export function threadsView(scope) {
    const chosen = scope.thread ? chosenThreads(scope) : [];
    const [timeline, slowest, waiting] = [timelinePanel(scope, 0), slowWaitList(scope), waitingList(scope)];
    const element = html(
        "div",
        {},
        card("Where each thread's time went", threadTable(scope)),
        chosen.length === 1 && percentilesCard(scope, chosen[0]),
        timeline?.element,
        html(
            "div",
            { class: "columns" },
            sitesCard(scope, "stalls"),
            sitesCard(scope, "idle"),
            slowest && card("Slowest waits", slowest),
        ),
        waiting && card("Waiting when the profile was taken", waiting),
    );
    return { element, liveKeys: ["wait"], update: timeline?.update };
}
