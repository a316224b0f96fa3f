// Deadlocks and cycles of order, then each contended lock with its waiters beside its holders.

import { card, emptyState, figures, html, note, pagedList, recordCommand, wholeRunNote } from "./dom.js";
import { formatKnown, formatShare, formatValue } from "./format.js";
import { openingRow, siteList, stackList } from "./sites.js";
import { flameLink } from "./state.js";
import { waitDetails } from "./threads.js";

/** @import { Child } from "./dom.js" */
/** @import { Part, Scope } from "./scope.js" */
/** @import { Lock, Report, View } from "./types.js" */

const PAGE_LOCKS = 20;

/**
 * The report's percentiles and longest wait are of all the lock's waits, so they hold only if all are chosen.
 * @param {Scope} scope
 * @param {Lock | undefined} lock
 * @param {number} wait_ns
 * @param {number} contended
 */
function lockFigures({ isCut, isPart }, lock, wait_ns, contended) {
    const time = (/** @type {number | null | undefined} */ ns) => formatKnown(ns, "ns");
    const chosen = !isCut && lock?.wait_ns === wait_ns ? lock : undefined;
    const acquired = chosen?.acquired ?? 0;
    const hold = lock?.hold.count ? lock.hold : undefined;
    const share = acquired >= Math.max(contended, 1) ? ` (${formatShare(contended, acquired)})` : "";
    return [
        figures([
            ["waited", time(wait_ns)],
            ["acquired", formatKnown(lock?.acquired, "count")],
            ["contended", formatValue(contended, "count") + share],
            ["mean wait", time(Math.floor(wait_ns / Math.max(contended, 1)))],
            ["p95", time(chosen?.p95_wait_ns)],
            ["p99", time(chosen?.p99_wait_ns)],
            ["longest wait", time(chosen?.max_wait_ns)],
            ["mean hold", time(hold?.mean)],
            ["longest hold", time(hold?.max)],
        ]),
        isPart && note("Acquisitions and holds are of all threads and the whole run."),
    ];
}

/**
 * The contended locks, the most waited for first.
 * @param {Scope} scope
 * @returns {{ name: string, lock: Lock | undefined, draw: () => Child[] }[]}
 */
export function lockSections(scope) {
    const [waiters, holders, counts] = ["lock-wait", "holders", "lock-wait-count"].map((name) =>
        scope.partsBy(name, "lock"),
    );
    /** @type {(title: string, table: string, id: number, part: Part | undefined) => HTMLElement} */
    const side = (title, table, id, part) => {
        const { metric } = scope.table(table);
        const link = html("a", { href: flameLink(metric), title: "Of all locks" }, "Flame graph");
        const heading = html("header", {}, html("h3", {}, title), link);
        return html("div", { class: metric }, heading, part && siteList(scope, table, part, `${id}`));
    };
    return [...waiters]
        .sort(([, a], [, b]) => b.total - a.total)
        .map(([id, waits]) => {
            const name = scope.profile.locks[id];
            const lock = scope.report.locks.find((each) => each.name === name);
            const draw = () => [
                ...lockFigures(scope, lock, waits.total, counts.get(id)?.total ?? 0),
                html(
                    "div",
                    { class: "pair" },
                    side("Who waited", "lock-wait", id, waits),
                    side("Who held it meanwhile", "holders", id, holders.get(id)),
                ),
            ];
            return { name, lock, draw };
        });
}

/** @param {Report} report */
export function deadlockLists({ deadlocks }) {
    return deadlocks.flatMap(({ threads }) => [
        note("Each of these threads waits for the next, and the last for the first."),
        html("ol", { class: "chain" }, ...threads.map((thread) => html("li", {}, waitDetails(thread, thread)))),
    ]);
}

/** @param {Report} report */
export function orderLists({ lock_order_cycles }) {
    return lock_order_cycles.map(({ stacks }) => {
        const rows = stacks.map(({ role, held, taken, held_functions, functions }) =>
            openingRow(`${held}, then ${taken}`, "", [`thread ${role}`], () => [
                note(`Took ${held} in:`),
                stackList(held_functions),
                note(`Asked for ${taken} in:`),
                stackList(functions),
            ]),
        );
        return html("ol", { class: "chain" }, ...rows.map((row) => html("li", {}, row)));
    });
}

/** @param {ReturnType<typeof lockSections>[number]} section */
function lockCard({ name, lock, draw }) {
    const kind =
        lock && (lock.instances > 1 ? `${lock.kind}, ${formatValue(lock.instances, "count")} instances` : lock.kind);
    return card("", html("h2", {}, html("code", {}, name), html("small", {}, kind)), ...draw());
}

/**
 * @param {Scope} scope
 * @returns {View}
 */
export function locksView(scope) {
    const { report } = scope;
    const sections = lockSections(scope);
    const list = html("div", { class: "stack" });
    const nobody =
        scope.isNarrowed || scope.isCut ? "Nothing that is chosen waited for one." : "No thread had to wait for one.";
    const empty =
        "lock-wait" in report.totals
            ? emptyState("No lock was contended", `Locks were recorded. ${nobody}`)
            : emptyState("Locks were not recorded", "They need the locks event:", recordCommand("locks"));
    const element = html(
        "div",
        {},
        report.deadlocks.length > 0 && card("Deadlock", ...deadlockLists(report), wholeRunNote(scope)),
        report.lock_order_cycles.length > 0 &&
            card("Locks taken in conflicting orders", ...orderLists(report), wholeRunNote(scope)),
        ...(sections.length ? [list, pagedList("locks", list, sections, lockCard, PAGE_LOCKS)] : [empty]),
    );
    return { element };
}
