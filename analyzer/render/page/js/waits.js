// Single waits: which are in the scope, the slowest, and the way from one to its cause.

import { html, note, pagedList } from "./dom.js";
import { formatMoment, formatValue } from "./format.js";
import { WHOLE } from "./scope.js";
import { openingRow, stackList } from "./sites.js";
import { frameNames } from "./stacks.js";
import { stateLink } from "./state.js";

/** @import { Child } from "./dom.js" */
/** @import { Scope } from "./scope.js" */
/** @import { Profile, Slice } from "./types.js" */

const PAGE_SLOWEST = 5;

/**
 * Their indexes, longest first.
 * @param {Scope} scope
 */
export function chosenWaits({ profile: { waits }, inThread, from_ns, to_ns }) {
    return [...waits.keys()].filter((id) => {
        const { thread, start_ns, duration_ns } = waits[id];
        return inThread[thread] && start_ns < to_ns && start_ns + duration_ns > from_ns;
    });
}

/**
 * Whether a wait is of a site at which its thread was mostly idle.
 * @param {Scope} scope
 * @returns {(wait: Slice) => boolean}
 */
export function idleTest(scope) {
    /** @type {Map<string, number>} */
    const balances = new Map();
    for (const [name, sign] of Object.entries({ idle: 1, stalls: -1 })) {
        const { step, thread, site, value } = scope.table(name).rows;
        value.forEach((ns, row) => {
            if (step[row] !== WHOLE) return;
            const key = `${thread[row]} ${site[row]}`;
            balances.set(key, (balances.get(key) ?? 0) + sign * ns);
        });
    }
    return ({ thread, site }) => (balances.get(`${thread} ${site}`) ?? 0) > 0;
}

/**
 * The wait in which a wait's cause was itself, or -1.
 * @param {Profile} profile
 * @param {Slice} wait
 */
export function causingWait({ waits }, { cause, start_ns, duration_ns }) {
    return waits.findIndex(
        (other) =>
            other.thread === cause?.thread &&
            other.node === cause.node &&
            other.start_ns < start_ns + duration_ns &&
            other.start_ns + other.duration_ns > start_ns,
    );
}

/**
 * @param {Profile} profile
 * @param {Slice} wait
 */
export function waitTitle({ threads, sites }, { thread, site, lock, kind }) {
    return `${threads[thread].role} in ${sites[site].name}${lock ? ` for ${lock}` : `, ${kind}`}`;
}

/**
 * Its stack beside that of its cause.
 * @param {Scope} scope
 * @param {Slice} wait
 * @returns {Child[]}
 */
export function waitAndCause(scope, wait) {
    const { profile } = scope;
    const { cause, node, start_ns, duration_ns } = wait;
    const next = causingWait(profile, wait);
    const cut =
        profile.steps.count > 1 &&
        html("a", { href: stateLink(scope.stretch(start_ns, start_ns + duration_ns)) }, "Cut to it");
    const follow =
        next >= 0 && html("a", { class: "cause", href: stateLink({ wait: `${next}`, thread: "" }) }, "Go to it");
    const own = html(
        "header",
        {},
        html("h3", {}, `${formatValue(duration_ns, "ns")} from ${formatMoment(start_ns)}`),
        cut,
    );
    const theirs = cause
        ? [
              html("header", {}, html("h3", {}, `Cause: ${cause.text}`), follow),
              stackList(frameNames(profile, cause.node)),
          ]
        : [note("No other thread is known to have caused it.")];
    return [
        html(
            "div",
            { class: "pair" },
            html("div", {}, own, stackList(frameNames(profile, node))),
            html("div", {}, ...theirs),
        ),
    ];
}

/** @param {Scope} scope */
export function slowWaitList(scope) {
    const { profile } = scope;
    const slowest = chosenWaits(scope)
        .map((id) => profile.waits[id])
        .filter(({ isSlow }) => isSlow);
    const draw = (/** @type {Slice} */ wait) =>
        openingRow(
            waitTitle(profile, wait),
            formatValue(wait.duration_ns, "ns"),
            [`at ${formatMoment(wait.start_ns)}`, wait.cause?.text],
            () => waitAndCause(scope, wait),
        );
    const list = html("div", { class: "slowest" });
    return slowest.length > 0 && html("div", {}, list, pagedList("slowest", list, slowest, draw, PAGE_SLOWEST));
}
