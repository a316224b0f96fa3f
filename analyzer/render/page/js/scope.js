// The process, thread and stretch that every view is cut to, and the rows that lie in them. The analyzer has given
// each row its site, lock and idle part, and has said what each step knows; here rows are only added up.

/** @import { State } from "./state.js" */
/** @import { Piece, Profile, Rows, Table } from "./types.js" */

/** @typedef {{ rows: Rows, kept: number[], total: number }} Part Some rows of a table, by their indexes. */
/** @typedef {{ site: number, value: number, node: number, thread: number }} Ranked With its heaviest stack. */

const MS = 1e6;
export const WHOLE = -1;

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
        this.inThread = threads.map((thread, i) => this.inProcess[i] && this.keeps(thread));
        const stepAt = (/** @type {string | undefined} */ ms) => (Number(ms) * MS - steps.start_ns) / steps.step_ns;
        this.firstStep = Math.max(Math.min(Math.round(stepAt(state.from)) || 0, steps.count - 1), 0);
        this.endStep = Math.min(Math.max(Math.round(stepAt(state.to)) || Infinity, this.firstStep + 1), steps.count);
        this.isCut = this.endStep - this.firstStep < steps.count;
        this.from_ns = this.timeOf(this.firstStep);
        this.to_ns = this.isCut ? this.timeOf(this.endStep) : steps.end_ns;
        /** @type {Piece[][]} By process, in order of time. One that lies wholly inside is not cut. */
        this.pieces = Array.from({ length: Math.max(processes.length, 1) }, () => []);
        for (const piece of profile.pieces) if (this.includes(piece)) this.pieces[piece.process].push(piece);
        /** @type {Map<string, Part>} */
        this.parts = new Map();
    }

    /** @param {Piece} piece */
    includes({ process, step }) {
        if (this.process >= 0 && process !== this.process) return false;
        if (!this.isCut) return step === WHOLE;
        const { start_ns, end_ns } = this.profile.processes[process];
        if (start_ns >= this.from_ns && end_ns <= this.to_ns) return step === WHOLE && end_ns > start_ns;
        return step >= this.firstStep && step < this.endStep;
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

    /** Whether the report, which is of all threads and the whole run, is of more than what is chosen. */
    get isPart() {
        return this.isCut || Boolean(this.thread);
    }

    /**
     * @param {string} name A table that the profile has.
     */
    table(name) {
        return /** @type {Table} */ (this.profile.tables.find((table) => table.name === name));
    }

    /**
     * As --thread does.
     * @param {{ name: string, role: string, tid: number }} thread
     */
    keeps({ name, role, tid }) {
        return ["", name, role, `${name}/${tid}`, `${role}/${tid}`].includes(this.thread);
    }

    /**
     * For each process, the pieces that make up a table's figure.
     * @param {Table} table
     */
    piecesOf({ combination, metric }) {
        return this.pieces.map((pieces) => {
            if (pieces.length === 0 || pieces[0].step === WHOLE) return pieces;
            if (combination === "last") return pieces.slice(-1);
            if (combination === "uncut") return [{ ...pieces[0], step: WHOLE }];
            if (combination !== "peak") return pieces;
            return [pieces.reduce((best, piece) => (piece.heights[metric] > best.heights[metric] ? piece : best))];
        });
    }

    /** @param {Table} table */
    knows(table) {
        const pieces = this.piecesOf(table).flat();
        const has = (/** @type {"recorded" | "unknown" | "threadless"} */ key) =>
            pieces.some((piece) => piece[key] & table.bit);
        return has("recorded") && !has("unknown") && !(this.thread && has("threadless"));
    }

    /**
     * Whether its rows are only near those that --from and --to give.
     * @param {Table} table
     */
    estimates({ combination, rows }) {
        return (
            combination === "fitted" && rows.value.length > 0 && this.pieces.flat().some(({ step }) => step !== WHOLE)
        );
    }

    /**
     * Whether some process could not measure it.
     * @param {string} name
     */
    isLowerBound(name) {
        const { bit } = this.table(name);
        return this.pieces.flat().some(({ missed }) => missed & bit);
    }

    /**
     * Null if it is not known. However blame is divided, all of it is the time waited.
     * @param {string} name
     */
    total(name) {
        const table = this.table(name);
        const isAllBlame = table.metric === "lock-blame" && !this.isNarrowed && this.process < 0;
        if (!this.knows(table) || (!isAllBlame && this.estimates(table))) return null;
        return this.part(name).total || (this.isLowerBound(name) ? null : 0);
    }

    /**
     * @param {Table} table
     * @param {boolean[]} keepsThread
     * @returns {Part}
     */
    select(table, keepsThread) {
        const { rows } = table;
        const { step, thread, value, carried } = rows;
        const processOf = (/** @type {number} */ row) => this.profile.threads[thread[row]].process;
        const spans = this.piecesOf(table).map((pieces) => [pieces.at(0)?.step ?? NaN, pieces.at(-1)?.step ?? NaN]);
        const count = this.knows(table) ? value.length : 0;
        let kept = [];
        for (let row = 0; row < count; row++) {
            const [first, last] = spans[processOf(row)];
            if (keepsThread[thread[row]] && step[row] >= first && step[row] <= (carried?.[row] ? first : last))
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
