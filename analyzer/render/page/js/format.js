// Numbers as people read them.

/** @typedef {"bytes" | "ns" | "count"} Unit */

/** @type {Record<"bytes" | "ns", [size: number, name: string][]>} */
const SCALES = {
    bytes: ["B", "KiB", "MiB", "GiB", "TiB"].map((name, power) => [1024 ** power, name]),
    ns: ["ns", "µs", "ms", "s"].map((name, power) => [1000 ** power, name]),
};

/**
 * @param {number} value
 * @param {Unit} unit
 */
export function formatValue(value, unit) {
    if (unit === "count") return Math.round(value).toLocaleString("en-US");
    if (value === 0) return unit === "bytes" ? "0 B" : "0 s";
    const [size, name] = SCALES[unit].findLast(([least]) => Math.abs(value) >= least) ?? SCALES[unit][0];
    const scaled = value / size;
    const digits = size === 1 || Math.abs(scaled) >= 99.95 ? 0 : Math.abs(scaled) >= 9.995 ? 1 : 2;
    return `${scaled.toFixed(digits)} ${name}`;
}

/**
 * Without trailing zeros, for the round values on an axis.
 * @param {number} value
 * @param {Unit} unit
 */
export function formatTick(value, unit) {
    return formatValue(value, unit).replace(/\.0+ |(\.\d)0 /, "$1 ");
}

/**
 * @param {number} change
 * @param {Unit} unit
 */
export function formatChange(change, unit) {
    return (change > 0 ? "+" : change < 0 ? "−" : "") + formatValue(Math.abs(change), unit);
}

/**
 * @param {number} before
 * @param {number} after
 */
export function formatGrowth(before, after) {
    if (before === after) return "unchanged";
    if (before === 0) return "new";
    if (after === 0) return "gone";
    return (after > before ? "+" : "−") + formatShare(Math.abs(after - before), before);
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
    if (part === 0 || whole === 0) return "0%";
    if (part === whole) return "100%";
    const percent = (100 * part) / whole;
    return percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/**
 * Without template arguments, which would push the function's own name out of sight.
 * @param {string} name
 */
export function briefName(name) {
    return name.replace(/(?<=\w)<.*>(?=::|$)/, "<…>");
}

/** Puts worker-2 before worker-10. */
export const compareText = new Intl.Collator("en", { numeric: true }).compare;

/**
 * @param {string | null | undefined} file
 * @param {number | null | undefined} line
 */
export function formatPlace(file, line) {
    return file ? file.slice(file.lastIndexOf("/") + 1) + (line ? `:${line}` : "") : "";
}
