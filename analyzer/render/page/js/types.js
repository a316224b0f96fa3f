// The page's data. ../data.c writes the stacks; `report` is what --json prints, of which only the keys in use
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
 * @property {Origin[]} origins
 * @property {{ name: string, file: string, origin: number, shade: number, drift: number }[]} functions
 * @property {string[]} threads
 * @property {{ parent: number[], function: number[] }} nodes A tree of calls. A parent is an earlier node, or -1.
 * @property {Metric[]} metrics
 * @property {Distribution[]} distributions Absent from a comparison.
 * @property {Report} report
 * @property {Report} [comparison] The old profile's.
 */

/** @typedef {{ name: string, hue: number, saturation: number, isCall: boolean }} Origin */

/**
 * `node`, `thread`, `value` and `before` are the columns of a table of stacks.
 * @typedef {object} Metric
 * @property {string} name
 * @property {string} title
 * @property {string} description
 * @property {string} event
 * @property {Unit} unit
 * @property {boolean} recorded
 * @property {number[]} node
 * @property {number[]} thread
 * @property {number[]} value
 * @property {number[]} [before]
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
 * @property {{ kind: string, metric: string | null, text: string }[]} findings
 * @property {string[]} warnings
 * @property {Totals} totals
 * @property {Process[]} processes
 * @property {Thread[]} threads
 * @property {Lock[]} locks
 * @property {{ locks: string[], threads: (Wait & Pick<Thread, "name" | "tid" | "holds">)[] }[]} deadlocks
 * @property {Site[]} stalls
 * @property {Partial<Record<string, Site[]>>} sites By metric.
 * @property {Counter[]} counters
 * @property {Memory[]} [memory] By process, the largest first.
 */

/**
 * @typedef {object} Memory
 * @property {string} id
 * @property {string} program
 * @property {number} pid
 * @property {number} duration_ns
 * @property {Record<"time_ns" | "bytes" | "heap_bytes" | "mapped_bytes", number>} joint_peak
 * @property {Residence | null} rss
 * @property {Record<"time_ns" | `${"heap" | "mapped" | "rss" | "profiler"}_bytes`, number[]>
 *     & { sites: { name: string, kind: string, bytes: number[] }[] }} timeline
 */

/** @typedef {Record<"time_ns" | "bytes" | "untouched_bytes", number> & {parts: Record<string, number>}} Residence */

/**
 * @typedef {Record<"program" | "command_line" | "ending_text", string>
 *     & { pid: number, duration_ns: number | null, totals: Totals }} Process
 */

/**
 * @typedef {Record<"tid" | "lifetime_ns" | "blocked_ns" | "lock_ns" | "idle_ns" | "unexplained_ns", number>
 *     & { name: string, cpu_ns: number | null, runqueue_ns: number | null, totals: Totals, waiting: Wait | null,
 *     holds: string[] }} Thread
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
 * @typedef {Record<"instances" | "acquired" | "contended" | `${"" | "mean_" | "p95_" | "p99_" | "max_"}wait_ns`, number>
 *     & { name: string, kind: string, hold: Histogram, waiters: Site[], holders: Site[] }} Lock
 */

/**
 * @typedef {object} Site
 * @property {string} function
 * @property {string | null} file
 * @property {number | null} line
 * @property {number} value
 * @property {string} thread That of its heaviest stack.
 * @property {string[]} stack
 * @property {string} [kind] Of a wait, or what a lock's holder was doing.
 * @property {Site} [waker]
 */

/**
 * @typedef {Record<"name" | "thread" | "kind", string>
 *     & Record<"tid" | "calls" | `${"time" | "mean" | "max" | "blocked"}_ns` | `${"alloc" | "live"}_bytes`, number>} Counter
 */

export {};
