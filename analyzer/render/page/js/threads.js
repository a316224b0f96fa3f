// Where each thread's time went, and what it was waiting in at the end.

import { card, hideTip, html, legend, note, pagedList, showTip } from "./dom.js";
import { formatShare, formatValue } from "./format.js";
import { stackDetails } from "./sites.js";
import { stateLink } from "./state.js";
import { numberColumn, sortableTable } from "./table.js";

/** @import { Figure } from "./dom.js" */
/** @import { Column } from "./table.js" */
/** @import { Profile, Thread, View, Wait } from "./types.js" */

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
    { label: "unexplained", colour: "var(--unexplained)", ns: (thread) => thread.unexplained_ns },
];

/** @param {Thread} thread */
function timeBar(thread) {
    const parts = TIME_PARTS.filter(({ ns }) => ns(thread) > 0);
    /** @type {Figure[]} */
    const rows = parts.map(({ label, ns, colour }) => [
        label,
        `${formatValue(ns(thread), "ns")} (${formatShare(ns(thread), thread.lifetime_ns)})`,
        colour,
    ]);
    const attributes = {
        class: "stacked-bar",
        role: "img",
        "aria-label": rows.map(([label, time]) => `${label} ${time}`).join(", "),
        mousemove: (/** @type {MouseEvent} */ event) => showTip(event, thread.name, rows),
        mouseleave: hideTip,
    };
    return html(
        "div",
        attributes,
        ...parts.map(({ colour, ns }) => html("span", { style: `flex:${ns(thread)};background:${colour}` })),
    );
}

/**
 * @param {Pick<Thread, "name" | "tid" | "holds">} thread
 * @param {Wait} wait
 */
export function waitDetails({ name, tid, holds }, wait) {
    const facts = [
        `in ${wait.call ?? wait.kind}`,
        wait.lock && `wants ${wait.lock}`,
        holds.length > 0 && `holds ${holds.join(", ")}`,
    ];
    const summary = [
        html("span", { class: "name" }, `${name} (${tid})`),
        html("b", {}, `for ${formatValue(wait.for_ns, "ns")}`),
        html("small", {}, facts.filter(Boolean).join(" · ")),
    ];
    return stackDetails(summary, "Innermost call first:", wait.functions);
}

/** @param {Thread[]} threads */
function waitingCard(threads) {
    const waiting = threads.flatMap((thread) => (thread.waiting ? [{ thread, wait: thread.waiting }] : []));
    waiting.sort((a, b) => b.wait.for_ns - a.wait.for_ns);
    const list = html("div", { id: "waiting" });
    const more = pagedList(list, waiting, ({ thread, wait }) => waitDetails(thread, wait), PAGE_WAITS);
    return waiting.length > 0 && card("Waiting when the profile was taken", list, more);
}

/**
 * @param {Profile} profile
 * @returns {View}
 */
export function threadsView({ report, threads: labels }) {
    const withStacks = new Set(labels);
    const link = (/** @type {Thread} */ { name, tid }) => {
        const thread = [`${name}/${tid}`, name].find((label) => withStacks.has(label));
        return thread ? html("a", { href: stateLink({ view: "flame", thread, zoom: "", sort: "" }) }, name) : name;
    };
    /** @type {Column<Thread>[]} */
    const columns = [
        { title: "Thread", key: (thread) => thread.name, cell: link, class: "name fitted" },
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
    const key = legend(TIME_PARTS.map(({ label, colour }) => [label, colour]));
    const advice =
        !("blocked" in report.totals) && note("Waits show as unexplained: record them with --events +blocking.");
    const times = card(
        "Where each thread's time went",
        key,
        advice,
        sortableTable(columns, report.threads, "Lifetime"),
    );
    return { element: html("div", {}, times, waitingCard(report.threads)) };
}
