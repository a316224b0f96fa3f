// The process, thread and stretch that every view is cut to, and the rows that lie in them. The analyzer has given
// each row its site, lock and idle part; here they are only added up.

/** @import { State } from "./state.js" */
/** @import { Profile, Rows, Table } from "./types.js" */

/** @typedef {{ rows: Rows, kept: number[], total: number }} Part Some rows of a table, by their indexes. */
/** @typedef {{ site: number, value: number, node: number, thread: number }} Ranked With its heaviest stack. */

const MS = 1e6;

export class Scope {
    /**
     * @param {Profile} profile
     * @param {State} state
     */
    constructor(profile, state) {
        const { processes, threads, steps } = profile;
        this.profile = profile;
        /** Its index, or -1 for all. */
        this.process = processes.findIndex(({ id, report }) => report && id === state.process);
        this.report = processes[this.process]?.report ?? profile.report;
        this.thread = state.thread ?? "";
        this.inProcess = threads.map(({ process }) => this.process < 0 || process === this.process);
        this.inThread = threads.map(
            ({ label, name, tid }, i) => this.inProcess[i] && ["", label, `${name}/${tid}`].includes(this.thread),
        );
        const stepAt = (/** @type {string | undefined} */ ms) => (Number(ms) * MS - steps.start_ns) / steps.step_ns;
        this.firstStep = Math.max(Math.min(Math.round(stepAt(state.from)) || 0, steps.count - 1), 0);
        this.endStep = Math.min(Math.max(Math.round(stepAt(state.to)) || Infinity, this.firstStep + 1), steps.count);
        this.isCut = this.endStep - this.firstStep < steps.count;
        this.from_ns = this.timeOf(this.firstStep);
        this.to_ns = this.isCut ? this.timeOf(this.endStep) : steps.end_ns;
        /** @type {Map<string, Part>} */
        this.parts = new Map();
    }

    /** @param {number} step */
    timeOf(step) {
        const { start_ns, step_ns, end_ns } = this.profile.steps;
        return Math.min(start_ns + step * step_ns, end_ns);
    }

    /**
     * The state for the whole steps that cover a stretch.
     * @param {number} from_ns
     * @param {number} to_ns
     * @returns {State}
     */
    stretch(from_ns, to_ns) {
        const { start_ns, step_ns, count } = this.profile.steps;
        const [first, end] = [Math.floor((from_ns - start_ns) / step_ns), Math.ceil((to_ns - start_ns) / step_ns)];
        const text = (/** @type {number} */ step) =>
            step > 0 && step < count ? `${(start_ns + step * step_ns) / MS}` : "";
        return { from: text(first), to: text(end) };
    }

    /** Whether an empty list may only mean that something was left out. */
    get isNarrowed() {
        return Boolean(this.profile.filters || this.thread);
    }

    /**
     * @param {string} name A table that the profile has.
     */
    table(name) {
        return /** @type {Table} */ (this.profile.tables.find((table) => table.name === name));
    }

    /**
     * For a thread of the report.
     * @param {{ name: string, tid: number }} thread
     */
    keeps({ name, tid }) {
        return ["", name, `${name}/${tid}`].includes(this.thread);
    }

    /**
     * For each process, the one step that stands for the stretch in a level of memory: its last, or its highest.
     * @param {Table} table
     */
    standingSteps({ stepped: { step = [], thread, value }, combination }) {
        const { processes, threads, steps } = this.profile;
        const sums = processes.map(() => new Float64Array(combination === "peak" ? this.endStep : 0));
        value.forEach((amount, row) => (sums[threads[thread[row]].process][step[row]] += amount));
        return processes.map(({ end_ns }, process) =>
            combination === "peak"
                ? sums[process].indexOf(Math.max(...sums[process].subarray(this.firstStep)), this.firstStep)
                : Math.min(Math.ceil((end_ns - steps.start_ns) / steps.step_ns), this.endStep) - 1,
        );
    }

    /**
     * @param {Table} table
     * @param {boolean[]} keepsThread
     * @returns {Part}
     */
    select(table, keepsThread) {
        const rows = this.isCut && table.combination !== "uncut" ? table.stepped : table.whole;
        const { step, thread, value } = rows;
        const processOf = (/** @type {number} */ row) => this.profile.threads[thread[row]].process;
        const standing = step && table.combination !== "sum" ? this.standingSteps(table) : null;
        let kept = [];
        for (let row = 0; row < value.length; row++) {
            const isOutside = step && (step[row] < this.firstStep || step[row] >= this.endStep);
            if (keepsThread[thread[row]] && !isOutside && (!standing || step?.[row] === standing[processOf(row)]))
                kept.push(row);
        }
        if (table.ofLargest && this.profile.processes.length > 1) {
            const sums = this.profile.processes.map(() => 0);
            for (const row of kept) sums[processOf(row)] += value[row];
            const largest = sums.indexOf(Math.max(...sums));
            kept = kept.filter((row) => processOf(row) === largest);
        }
        return { rows, kept, total: kept.reduce((sum, row) => sum + value[row], 0) };
    }

    /**
     * The choice of a thread picks a lock's waiters, and never its holders.
     * @param {string} name
     */
    part(name) {
        const part =
            this.parts.get(name) ?? this.select(this.table(name), name === "holders" ? this.inProcess : this.inThread);
        this.parts.set(name, part);
        return part;
    }

    /**
     * @param {string} name
     * @param {"thread" | "lock"} column
     * @returns {Map<number, Part>}
     */
    partsBy(name, column) {
        const { rows, kept } = this.part(name);
        /** @type {Map<number, Part>} */
        const parts = new Map();
        for (const row of kept) {
            const key = rows[column]?.[row] ?? 0;
            const part = parts.get(key) ?? { rows, kept: [], total: 0 };
            part.kept.push(row);
            part.total += rows.value[row];
            parts.set(key, part);
        }
        return parts;
    }

    /**
     * Largest first, in the order of the text.
     * @param {Part} part
     * @returns {Ranked[]}
     */
    rank({ rows: { site, value, node, thread }, kept }) {
        const { sites } = this.profile;
        const totals = new Float64Array(sites.length);
        const heaviest = new Int32Array(sites.length).fill(-1);
        for (const row of kept) {
            totals[site[row]] += value[row];
            if (!(value[row] <= value[heaviest[site[row]]])) heaviest[site[row]] = row;
        }
        const found = [...sites.keys()].filter((id) => totals[id] > 0);
        found.sort((a, b) => totals[b] - totals[a] || (sites[a].name < sites[b].name ? -1 : 1));
        return found.map((id) => ({
            site: id,
            value: totals[id],
            node: node[heaviest[id]],
            thread: thread[heaviest[id]],
        }));
    }
}
