// The tree behind a flame graph. A branch splits into children only when it is first wide enough to draw.

/** @import { Stacks } from "./stacks.js" */

/**
 * @typedef {object} Branch
 * @property {"root" | "thread" | "function"} kind
 * @property {number} id Index of the thread or function.
 * @property {Branch | null} parent
 * @property {number} depth
 * @property {number[]} stacks Those that pass through it.
 * @property {number} width
 * @property {number} value
 * @property {number} before
 * @property {Branch[] | null} children
 */

/**
 * @param {Branch["kind"]} kind
 * @param {number} id
 * @param {Branch | null} parent
 * @returns {Branch}
 */
function newBranch(kind, id, parent) {
    const depth = parent ? parent.depth + 1 : 0;
    return { kind, id, parent, depth, stacks: [], width: 0, value: 0, before: 0, children: null };
}

export class FlameTree {
    /**
     * @param {Stacks} stacks
     * @param {{ reverse: boolean, split: boolean, focus: number }} shape `split` puts threads at the first level.
     *     `focus` is the function at which stacks start, or -1.
     */
    constructor(stacks, { reverse, split, focus }) {
        this.stacks = stacks;
        this.split = split;
        this.step = reverse ? -1 : 1;
        /** Each stack's next frame below the branches made so far. */
        this.cursor = new Int32Array(stacks.count);
        this.root = newBranch("root", -1, null);
        for (let i = 0; i < stacks.count; i++) {
            const frames = stacks.frames.subarray(stacks.start[i], stacks.start[i + 1]);
            let first = reverse ? frames.length - 1 : 0;
            if (focus >= 0) first = reverse ? frames.lastIndexOf(focus) : frames.indexOf(focus);
            this.cursor[i] = stacks.start[i] + first;
            if (focus < 0 || first >= 0) this.add(this.root, i);
        }
    }

    /**
     * @param {Branch} branch
     * @param {number} stack
     */
    add(branch, stack) {
        branch.stacks.push(stack);
        branch.width += this.stacks.width[stack];
        branch.value += this.stacks.value[stack];
        branch.before += this.stacks.before[stack];
    }

    /**
     * Widest first.
     * @param {Branch} branch
     */
    children(branch) {
        if (branch.children) return branch.children;
        const { frames, start, thread } = this.stacks;
        const kind = this.split && branch === this.root ? "thread" : "function";
        /** @type {Map<number, Branch>} */
        const found = new Map();
        /** @type {Branch | undefined} */
        let child;
        for (const i of branch.stacks) {
            let id = thread[i];
            if (kind === "function") {
                const at = this.cursor[i];
                if (at < start[i] || at >= start[i + 1]) continue;
                this.cursor[i] += this.step;
                id = frames[at];
            }
            if (child?.id !== id) child = found.get(id);
            if (!child) found.set(id, (child = newBranch(kind, id, branch)));
            this.add(child, i);
        }
        branch.children = [...found.values()].sort((a, b) => b.width - a.width || a.id - b.id);
        return branch.children;
    }

    /**
     * Follows a path from `branchPath` as far as this tree has it.
     * @param {string} path
     */
    find(path) {
        let branch = this.root;
        for (const step of path ? path.split(".") : []) {
            const next = this.children(branch).find((child) => child.id === parseInt(step, 36));
            if (!next) break;
            branch = next;
        }
        return branch;
    }
}

/**
 * From the root down to the branch itself.
 * @param {Branch} branch
 */
export function lineage(branch) {
    const line = [branch];
    for (let above = branch.parent; above; above = above.parent) line.push(above);
    return line.reverse();
}

/** @param {Branch} branch */
export function branchPath(branch) {
    return lineage(branch)
        .slice(1)
        .map(({ id }) => id.toString(36))
        .join(".");
}
