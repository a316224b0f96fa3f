// The page's data. ../data.c writes it; a `Report` is what --json prints, of which only the keys in use
// are listed here. This file is for the type checker and is not embedded.

/** @import { Unit } from "./format.js" */
/** @import { State, StateKey } from "./state.js" */

/**
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {StateKey[]} [liveKeys] Changes that `update` follows; any other makes the view anew.
 * @property {(state: State) => void} [update] Called once the element is in the page, and when its size changes.
 * @property {(key: string) => boolean} [press] Offered the keys that no control takes; true if it used one.
 */

/**
 * @typedef {object} Profile
 * @property {string} program
 * @property {string} command
 * @property {string} metric The one to show first.
 * @property {boolean} reverse
 * @property {string} filters The options that left stacks out, or "".
 * @property {Record<"start_ns" | "end_ns" | "step_ns" | "count", number>} steps By which the run can be cut.
 * @property {Origin[]} origins
 * @property {{ name: string, origin: number, shade: number, drift: number }[]} functions
 * @property {{ function: number, file: string, line: number }[]} places
 * @property {{ name: string, place: number, kind?: string }[]} sites
 * @property {string[]} locks
 * @property {(Record<"label" | "name" | "role", string>
 *     & Record<"tid" | "process" | `${"start" | "end" | "lifetime"}_ns`, number>)[]} threads
 *     With `tid` 0, one stands for no thread.
 * @property {({ id: string, report?: Report } & Record<`${"offset" | "start" | "end"}_ns`, number>)[]} processes
 *     Each has a report if there are several.
 * @property {{ parent: number[], place: number[], function: number[], depth: Uint32Array }} nodes A tree of calls.
 *     A parent is an earlier node, or -1. The last two are worked out on loading.
 * @property {Table[]} tables
 * @property {Piece[]} pieces
 * @property {Slice[]} waits Longest first.
 * @property {Partial<Record<number, { first: number, lines: string[] }>>} sources By place.
 * @property {Report} report
 * @property {Report} [comparison] The old profile's.
 */

/** @typedef {{ name: string, hue: number, saturation: number }} Origin */

/**
 * A metric, or one of the lists `stalls`, `idle`, `lock-stalls` and `holders`.
 * @typedef {object} Table
 * @property {string} name
 * @property {string} metric That it is of.
 * @property {number} bit Of that metric, in a piece.
 * @property {string} title
 * @property {string} description
 * @property {string} event
 * @property {Unit} unit
 * @property {boolean} recorded
 * @property {boolean} ofLargest The largest process stands for all.
 * @property {"sum" | "fitted" | "last" | "peak" | "uncut"} combination How steps make up a stretch: by their sum; only
 *     nearly so, since each is fitted to other figures; by the last; by the highest; or not at all.
 * @property {Rows} rows
 */

/**
 * One process in one step, or with step -1 in the whole page. The first four are sets of metrics: those that it has,
 * that it has lost, that it could not measure, and that it does not have by thread. The times are its cut's resolution.
 * @typedef {Record<"recorded" | "unknown" | "missed" | "threadless" | "process" | "step"
 *     | `${"from_period" | "to_period" | "levels"}_ns`, number> & { heights: Record<string, number> }} Piece
 */

/**
 * The columns of a table. `before` is the old value in a comparison. A row that is `carried` counts waits that began
 * in an earlier step, so only the first step of a stretch adds it.
 * @typedef {Record<"step" | "node" | "thread" | "site" | "value", number[]>
 *     & Partial<Record<"carried" | "lock" | "before", number[]>>} Rows
 */

/**
 * One wait.
 * @typedef {Record<"thread" | "start_ns" | "duration_ns" | "node" | "site", number> & { kind: string, lock?: string,
 *     isSlow: boolean, cause?: { thread: number, node: number, text: string } }} Slice
 */

/**
 * @typedef {object} Finding
 * @property {string} kind
 * @property {string | null} metric
 * @property {string | null} process
 * @property {string} text
 * @property {{ thread: string, kind: string, lock: string | null, site: string | null, time_ns: number,
 *     functions: string[] }[]} chain
 * @property {{ functions: string[] }} [failure]
 */

/**
 * @typedef {Record<"count" | "mean" | "p50" | "p95" | "p99" | "max", number>
 *     & { buckets: [low: number, high: number, count: number][] }} Histogram
 */

/**
 * @typedef {object} Distribution
 * @property {string} name
 * @property {string} description
 * @property {string} event
 * @property {Unit} unit
 * @property {Histogram} all
 * @property {(Histogram & { thread: string })[]} threads
 */

/** @typedef {Partial<Record<string, number>>} Totals By metric; one that was not recorded is absent. */

/**
 * @typedef {object} Report
 * @property {Finding[]} findings
 * @property {string[]} warnings
 * @property {Totals} totals
 * @property {number | null} most_pss_bytes
 * @property {Process[]} processes
 * @property {Thread[]} threads
 * @property {Lock[]} locks
 * @property {{ locks: string[], threads: (Wait & Pick<Thread, "role" | "tid" | "holds">)[] }[]} deadlocks
 * @property {{ stacks: (Record<"role" | "held" | "taken", string>
 *     & Record<"functions" | "held_functions", string[]>)[] }[]} lock_order_cycles
 * @property {{ root: string, path: string[], bytes: number, count: number }[]} retainers
 * @property {{ bytes: number, count: number, sites: StackedSite[] }[]} leak_cycles
 * @property {StackedSite[]} lost_mappings
 * @property {Distribution[]} distributions Only the page has these.
 * @property {Site[]} stalls
 * @property {Site[]} idle
 * @property {Partial<Record<string, Site[]>>} sites By metric.
 * @property {Counter[]} counters
 * @property {Memory[]} memory By process, the largest first.
 */

/**
 * @typedef {object} Memory
 * @property {string} id
 * @property {string} program
 * @property {number} pid
 * @property {number} duration_ns
 * @property {{ bytes: number }} joint_peak
 * @property {Residence | null} rss
 * @property {Residence | null} last_rss
 * @property {Record<"time_ns" | `${"heap" | "mapped" | "rss" | "profiler"}_bytes`, number[]>
 *     & { sites: { name: string, kind: string, bytes: number[] }[] }} timeline
 */

/**
 * @typedef {Record<"time_ns" | "bytes" | `${"untouched" | "missed" | "profiler"}_bytes`, number>
 *     & { still_shared_bytes: number | null }
 *     & { parts: Record<string, number>, sites: { name: string, kind: string, bytes: number }[] }} Residence
 */

/**
 * @typedef {Record<"id" | "program" | "command_line" | "ending_text", string>
 *     & { pid: number, duration_ns: number | null, totals: Totals,
 *         sharing: Record<`${"own" | "shared" | "pss"}_bytes`, number> | null }} Process
 */

/**
 * @typedef {Record<"tid" | "lifetime_ns" | "blocked_ns" | "lock_ns" | "idle_ns", number>
 *     & Record<`${"cpu" | "runqueue" | "unexplained"}_ns`, number | null> & Record<"name" | "role" | "process", string>
 *     & { totals: Totals, waiting: Wait | null, holds: string[], histograms: Partial<Record<string, Histogram>> }} Thread
 */

/**
 * @typedef {object} Wait
 * @property {string} kind
 * @property {string | null} call
 * @property {string | null} lock
 * @property {number} for_ns
 * @property {string[]} functions
 */

/**
 * @typedef {Record<"instances" | "contended" | "wait_ns", number>
 *     & Record<"acquired" | `${"p95" | "p99" | "max"}_wait_ns`, number | null>
 *     & { name: string, kind: string, hold: Histogram }} Lock
 */

/** @typedef {Site & { value: number, stack: string[] }} StackedSite */

/**
 * @typedef {object} Site
 * @property {string} function
 * @property {string} place
 * @property {Histogram} [sizes]
 * @property {Histogram} [lifetimes]
 * @property {string} [kind] Of a wait, or what a lock's holder was doing.
 * @property {Site} [waker]
 */

/**
 * @typedef {Record<"name" | "thread" | "role" | "kind", string>
 *     & Record<"tid" | "calls" | `${"time" | "mean" | "max" | "blocked"}_ns` | `${"alloc" | "live"}_bytes`, number>} Counter
 */

export {};
