// A sortable table that shows its rows a page at a time. The order is kept in the URL.

import { html, pagedList } from "./dom.js";
import { compareText, formatValue } from "./format.js";
import { amendState, readState } from "./state.js";

/** @import { Child } from "./dom.js" */
/** @import { Unit } from "./format.js" */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string} key Numbers sort largest first, and text from A.
 * @property {(row: Row) => Child} [cell] The key, when absent.
 * @property {string} [class]
 */

const PAGE_ROWS = 100;

/**
 * @template Row
 * @param {string} title
 * @param {Unit} unit
 * @param {(row: Row) => number | null | undefined} value
 * @param {string} [extraClass]
 * @returns {Column<Row>}
 */
export function numberColumn(title, unit, value, extraClass = "") {
    const cell = (/** @type {Row} */ row) => {
        const number = value(row);
        return typeof number === "number" ? formatValue(number, unit) : "–";
    };
    return { title, key: (row) => value(row) ?? -1, cell, class: `number ${extraClass}` };
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>} column
 * @param {boolean} flipped
 */
function sortRows(rows, column, flipped) {
    const sorted = rows.toSorted((first, second) => {
        const [a, b] = [column.key(first), column.key(second)];
        return typeof a === "number" && typeof b === "number" ? b - a : compareText(`${a}`, `${b}`);
    });
    return flipped ? sorted.reverse() : sorted;
}

/**
 * @template Row
 * @param {Column<Row>} column
 * @param {Row} row
 */
function tableCell(column, row) {
    const content = column.cell ? column.cell(row) : `${column.key(row)}`;
    const title = column.class?.includes("name") && `${column.key(row)}`;
    return html("td", { class: column.class, title }, content);
}

/**
 * @template Row
 * @param {string} name Tells it from other tables.
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {string} defaultOrder A column's title.
 */
export function sortableTable(name, columns, rows, defaultOrder, pageRows = PAGE_ROWS) {
    const wanted = readState().sort ?? "";
    const order = columns.some(({ title }) => title === wanted.replace(/^-/, "")) ? wanted : defaultOrder;
    const flipped = order.startsWith("-");
    const sortedBy = columns.find(({ title }) => title === order.replace(/^-/, "")) ?? columns[0];
    const sorted = sortRows(rows, sortedBy, flipped);

    const headings = columns.map((column) => {
        const descending = Boolean(column.class?.includes("number")) !== flipped;
        const click = () => amendState({ sort: order === column.title ? `-${column.title}` : column.title });
        const direction = column === sortedBy && (descending ? "descending" : "ascending");
        const button = html("button", { id: `sort-${name}-${column.title.replaceAll(" ", "-")}`, click }, column.title);
        return html("th", { class: column.class, "aria-sort": direction }, button);
    });
    const body = html("tbody");
    const draw = (/** @type {Row} */ row) => html("tr", {}, ...columns.map((column) => tableCell(column, row)));
    const more = pagedList(name, body, sorted, draw, pageRows);
    return html(
        "div",
        { class: "table" },
        html("table", {}, html("thead", {}, html("tr", {}, ...headings)), body),
        more,
    );
}
