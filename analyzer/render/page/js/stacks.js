// The stacks of one metric, laid flat so that every question about them is a loop over typed arrays.

/** @import { Part } from "./scope.js" */
/** @import { Profile } from "./types.js" */

/**
 * Stack `i` is `frames[start[i]]` up to `frames[start[i + 1]]`, outermost first; a frame is an index into the
 * profile's `functions`. Its `width` is its value, or in a comparison the larger of the two, so that what vanished
 * keeps its room.
 * @typedef {object} Stacks
 * @property {number} count
 * @property {Uint32Array} frames
 * @property {Uint32Array} start
 * @property {number[]} node
 * @property {number[]} thread The first of those with its label.
 * @property {number[]} value
 * @property {number[]} before
 * @property {number[]} width
 */

/** @typedef {{ value: number, before: number }} Cost */

/**
 * @param {Profile} profile
 * @param {Part} part
 * @returns {Stacks}
 */
export function flattenStacks({ nodes, threads }, { rows, kept }) {
    const { parent, depth, function: functionOf } = nodes;
    const node = kept.map((row) => rows.node[row]);
    const start = new Uint32Array(kept.length + 1);
    node.forEach((innermost, i) => (start[i + 1] = start[i] + depth[innermost]));
    const frames = new Uint32Array(start[kept.length]);
    node.forEach((innermost, i) => {
        for (let at = start[i + 1], each = innermost; each >= 0; each = parent[each]) frames[--at] = functionOf[each];
    });
    const firsts = new Map([...threads.entries()].reverse().map(([id, { label }]) => [label, id]));
    const firstOf = threads.map(({ label }) => firsts.get(label) ?? 0);
    const value = kept.map((row) => rows.value[row]);
    const before = kept.map((row) => rows.before?.[row] ?? 0);
    const width = value.map((after, i) => Math.max(after, before[i]));
    return {
        count: kept.length,
        frames,
        start,
        node,
        thread: kept.map((row) => firstOf[rows.thread[row]]),
        value,
        before,
        width,
    };
}

/**
 * The places of a stack, outermost first.
 * @param {Profile} profile
 * @param {number} innermost
 */
export function placesOf({ nodes, places }, innermost) {
    const found = [];
    for (let node = innermost; node >= 0; node = nodes.parent[node]) found.push(places[nodes.place[node]]);
    return found.reverse();
}

/** @param {Profile["places"][number]} place */
export function fileAndLine({ file, line }) {
    return line ? `${file}:${line}` : file;
}

/**
 * Each frame with its line. Under --lines a name has it already.
 * @param {Profile} profile
 * @param {number} node
 */
export function frameNames(profile, node) {
    return placesOf(profile, node).map((place) => {
        const [{ name }, suffix] = [profile.functions[place.function], ` (${fileAndLine(place)})`];
        return place.file && !name.endsWith(suffix) ? name + suffix : name;
    });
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
 * By function. Self is that of its sites; in the total, recursion counts once.
 * @param {Profile} profile
 * @param {Part} part
 * @param {number[]} values A column of the part's rows.
 */
export function functionCosts({ nodes, functions, sites, places }, { rows, kept }, values) {
    const [self, total] = [new Float64Array(functions.length), new Float64Array(functions.length)];
    const below = new Float64Array(nodes.parent.length);
    for (const row of kept) {
        self[places[sites[rows.site[row]].place].function] += values[row];
        below[rows.node[row]] += values[row];
    }
    for (let node = below.length - 1; node >= 0; node--) {
        if (!below[node]) continue;
        let outer = nodes.parent[node];
        if (outer >= 0) below[outer] += below[node];
        while (outer >= 0 && nodes.function[outer] !== nodes.function[node]) outer = nodes.parent[outer];
        if (outer < 0) total[nodes.function[node]] += below[node];
    }
    return { self, total };
}
