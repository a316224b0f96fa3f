// Numbers as people read them, to the letter as the text report has them (base/quantity.c).

/** @typedef {"bytes" | "ns" | "count"} Unit */

const SCALES = {
    bytes: { step: 1024, names: ["B", "KiB", "MiB", "GiB", "TiB", "PiB"] },
    ns: { step: 1000, names: ["ns", "us", "ms", "s"] },
};

/**
 * As printf does it: an exact half goes to the even digit.
 * @param {number} value
 * @param {number} decimals
 */
function fixed(value, decimals) {
    const isHalf = Math.abs(value * 2 ** (decimals + 1)) % 2 === 1;
    const scale = 10 ** decimals;
    return (isHalf ? (2 * Math.round((value * scale) / 2)) / scale : value).toFixed(decimals);
}

/**
 * @param {number} value
 * @param {Unit} unit
 */
export function formatValue(value, unit) {
    if (unit === "count" || (unit === "ns" && value === 0)) return Math.round(value).toLocaleString("en-US");
    const { step, names } = SCALES[unit];
    let [scaled, index] = [value, 0];
    for (; index + 1 < names.length && Math.abs(scaled) >= step - 0.5; index++) scaled /= step;
    const decimals = index && Number(Math.abs(scaled) < 99.95) + Number(Math.abs(scaled) < 9.995);
    return `${fixed(scaled, decimals)} ${names[index]}`;
}

/**
 * @param {number | null | undefined} value
 * @param {Unit} unit
 */
export function formatKnown(value, unit) {
    return typeof value === "number" ? formatValue(value, unit) : "?";
}

/** @param {number} ns Since the start of the run. */
export function formatMoment(ns) {
    return `${(Math.floor(ns / 1e6) / 1000).toFixed(3)} s`;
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
    return (after > before ? "+" : "−") + `${fixed((100 * Math.abs(after - before)) / before, 1)}%`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
    const exact = whole > 0 ? (100 * part) / whole : 0;
    const percent = part < whole ? Math.min(exact, 99.9) : exact;
    if (percent > 0 && percent < 0.05) return "<0.1%";
    return `${fixed(percent, Number((percent > 0 && percent < 0.95) || (percent >= 99.5 && percent < 100)))}%`;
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
