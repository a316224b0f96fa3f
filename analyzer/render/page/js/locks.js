// Deadlocks, then each contended lock with its waiters beside its holders.

import { card, emptyState, figures, html, note, pagedList, recordCommand } from "./dom.js";
import { formatShare, formatValue } from "./format.js";
import { siteList } from "./sites.js";
import { flameLink } from "./state.js";
import { waitDetails } from "./threads.js";

/** @import { Lock, Profile, Site, View } from "./types.js" */

const PAGE_LOCKS = 20;

/** @param {Lock} lock */
function lockFigures(lock) {
    const time = (/** @type {number} */ ns) => formatValue(ns, "ns");
    const share = lock.acquired >= lock.contended ? ` (${formatShare(lock.contended, lock.acquired)})` : "";
    return figures([
        ["waited", time(lock.wait_ns)],
        ["acquired", lock.acquired ? formatValue(lock.acquired, "count") : "–"],
        ["contended", formatValue(lock.contended, "count") + share],
        ["mean wait", time(lock.mean_wait_ns)],
        ["p95", time(lock.p95_wait_ns)],
        ["p99", time(lock.p99_wait_ns)],
        ["longest wait", time(lock.max_wait_ns)],
        ["mean hold", lock.hold.count ? time(lock.hold.mean) : "–"],
        ["longest hold", lock.hold.count ? time(lock.hold.max) : "–"],
    ]);
}

/** @param {Lock} lock */
function lockCard(lock) {
    /** @type {(title: string, metric: string, sites: Site[], colour: string) => HTMLElement} */
    const side = (title, metric, sites, colour) =>
        html(
            "div",
            { class: metric },
            html(
                "header",
                {},
                html("h3", {}, title),
                html("a", { href: flameLink(metric), title: "Of all locks" }, "Flame graph"),
            ),
            siteList(sites, lock.wait_ns, "ns", colour),
        );
    const kind = lock.instances > 1 ? `${lock.kind}, ${formatValue(lock.instances, "count")} instances` : lock.kind;
    return card(
        "",
        html("h2", {}, html("code", {}, lock.name), html("small", {}, kind)),
        lockFigures(lock),
        html(
            "div",
            { class: "pair" },
            side("Who waited", "lock-wait", lock.waiters, "var(--blocked)"),
            side("Who held it meanwhile", "lock-blame", lock.holders, "var(--lock)"),
        ),
    );
}

/**
 * @param {Profile} profile
 * @returns {View}
 */
export function locksView({ report }) {
    const deadlocks = report.deadlocks.map(({ threads }) =>
        card(
            "Deadlock",
            note("Each of these threads waits for the next."),
            html("div", {}, ...threads.map((thread) => waitDetails(thread, thread))),
        ),
    );
    const contended = report.locks.filter((lock) => lock.contended > 0 || lock.wait_ns > 0);
    const list = html("div", { class: "stack" });
    const empty =
        "lock-wait" in report.totals
            ? emptyState("No lock was contended", "Locks were recorded, and no thread had to wait for one.")
            : emptyState("Locks were not recorded", "They need the locks event:", recordCommand("locks"));
    const locks = contended.length ? [list, pagedList(list, contended, lockCard, PAGE_LOCKS)] : [empty];
    return { element: html("div", {}, ...deadlocks, ...locks) };
}
