// The stacks of one metric, laid flat so that every question about them is a loop over typed arrays.

/** @import { Metric, Profile } from "./types.js" */

/**
 * Stack `i` is `frames[start[i]]` up to `frames[start[i + 1]]`, outermost first; a frame is an index into the
 * profile's `functions`. Its `width` is its value, or in a comparison the larger of the two, so that what vanished
 * keeps its room.
 * @typedef {object} Stacks
 * @property {number} count
 * @property {Uint32Array} frames
 * @property {Uint32Array} start
 * @property {number[]} thread
 * @property {number[]} value
 * @property {number[]} before
 * @property {number[]} width
 */

/** @typedef {{ value: number, before: number }} Cost */

/**
 * @param {Profile} profile
 * @param {Metric} metric
 * @param {(thread: number) => boolean} keepThread
 * @returns {Stacks}
 */
export function selectStacks(profile, metric, keepThread) {
    const { parent, function: functionOf } = profile.nodes;
    const depth = new Uint32Array(parent.length);
    parent.forEach((caller, node) => (depth[node] = caller < 0 ? 1 : depth[caller] + 1));

    const rows = [...metric.node.keys()].filter((row) => keepThread(metric.thread[row]));
    const start = new Uint32Array(rows.length + 1);
    rows.forEach((row, i) => (start[i + 1] = start[i] + (depth[metric.node[row]] ?? 0)));
    const frames = new Uint32Array(start[rows.length]);
    rows.forEach((row, i) => {
        let at = start[i + 1];
        for (let node = metric.node[row]; node >= 0; node = parent[node]) frames[--at] = functionOf[node];
    });

    const value = rows.map((row) => metric.value[row]);
    const before = rows.map((row) => metric.before?.[row] ?? 0);
    const width = value.map((after, i) => Math.max(after, before[i]));
    return { count: rows.length, frames, start, thread: rows.map((row) => metric.thread[row]), value, before, width };
}

/**
 * The cost of the stacks that hold a marked function, each counted once.
 * @param {Stacks} stacks
 * @param {Iterable<number>} among
 * @param {Uint8Array} marked
 * @returns {Cost}
 */
export function matchedCost(stacks, among, marked) {
    const { frames, start } = stacks;
    const cost = { value: 0, before: 0 };
    for (const i of among) {
        let at = start[i];
        while (at < start[i + 1] && !marked[frames[at]]) at++;
        if (at === start[i + 1]) continue;
        cost.value += stacks.value[i];
        cost.before += stacks.before[i];
    }
    return cost;
}

/**
 * Self and total by function. Recursion counts once. A wrapped call ends every stack, so self also goes to the
 * function that made the call: otherwise only malloc would have any.
 * @param {Profile} profile
 * @param {Stacks} stacks
 * @param {number[]} values
 */
export function functionCosts(profile, stacks, values) {
    const { frames, start } = stacks;
    const isCall = profile.functions.map((entry) => profile.origins[entry.origin].isCall);
    const self = new Float64Array(isCall.length);
    const total = new Float64Array(isCall.length);
    const lastSeen = new Int32Array(isCall.length).fill(-1);
    for (let i = 0; i < stacks.count; i++) {
        const last = start[i + 1] - 1;
        for (let at = start[i]; at <= last; at++) {
            if (lastSeen[frames[at]] !== i) total[frames[at]] += values[i];
            lastSeen[frames[at]] = i;
        }
        if (last >= start[i]) self[frames[last > start[i] && isCall[frames[last]] ? last - 1 : last]] += values[i];
    }
    return { self, total };
}
