// What the reader has chosen. It lives in the URL's fragment, so links, reloads and the Back button all work.

/**
 * @typedef {"view" | "metric" | "thread" | "search" | "reverse" | "split" | "focus" | "zoom" | "sort" | "kind"
 *     | "process" | "from" | "to" | "wait" | "theme"} StateKey
 * @typedef {Partial<Record<StateKey, string>>} State
 */

export const SCOPE_KEYS = /** @type {const} */ (["process", "thread", "from", "to"]);

/** @returns {State} */
export function readState() {
    return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** @param {State} changes An empty value removes its key. */
export function stateLink(changes) {
    const entries = Object.entries({ ...readState(), ...changes }).filter(([, value]) => value);
    return `#${new URLSearchParams(entries)}`;
}

/**
 * Moves to a new state, which the Back button undoes.
 * @param {State} changes
 */
export function navigate(changes) {
    location.hash = stateLink(changes);
}

/**
 * Changes the state without a step in the history, as for each letter of a search.
 * @param {State} changes
 */
export function amendState(changes) {
    location.replace(stateLink(changes));
}

/**
 * A link to a whole flame graph of the scope, whatever else was chosen before.
 * @param {string} metric
 * @param {State} [more]
 */
export function flameLink(metric, more = {}) {
    return stateLink({ view: "flame", metric, search: "", reverse: "", split: "", focus: "", zoom: "", ...more });
}
