// The table of methods, and the rows that it shares with a method's details.

import { kindColour } from "./colours.js";
import { button, byId, make, swatch } from "./dom.js";
import { setState, state } from "./state.js";
import { tally } from "./tree.js";
import { countText, packageLength, shareText } from "./words.js";

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./tree.js").Tally} Tally
 */

const PAGE_ROWS = 200;

/**
 * @param {number} part
 * @param {number} whole
 */
export function shareCell(part, whole) {
    const cell = make("td.share", part ? shareText(part, whole) : "");
    cell.style.backgroundSize = `${whole ? 100 * part / whole : 0}% 70%`;
    return cell;
}

/**
 * A method's name, which opens its details.
 * @param {Model} model
 * @param {number} node
 */
export function methodCell(model, node, short = false) {
    const name = model.tree.names[model.tree.method[node]], split = packageLength(name);
    const link = button("", () => setState({ method: name }), name);
    link.append(swatch(kindColour(model.kindOf(node), name)), make("span.muted", short ? "" : name.slice(0, split)), name.slice(split));
    return make("td.name", link);
}

/**
 * @param {Model} model
 * @returns {{id: string, label: string, span: number, rank: (sum: Tally) => number, cells: (sum: Tally) => HTMLElement[]}[]}
 */
function numberColumns(model) {
    const { after, before } = model.tree, scale = model.beforeScale();
    return /** @type {const} */ ([["self", "Self", "selfBefore"], ["total", "Total", "totalBefore"]]).flatMap(([id, label, old]) => {
        if (!before)
            return [{
                id, label, span: 2, rank: (sum) => sum[id],
                cells: (sum) => [shareCell(sum[id], after.total[0]), make("td.muted", sum[id] ? model.amount(sum[id]) : "")],
            }];
        const moved = (/** @type {Tally} */ sum) => sum[id] - sum[old] * scale;
        return [{
            id, label: `${label} change`, span: 2, rank: (sum) => Math.abs(moved(sum)),
            cells: (sum) => !sum[id] && !sum[old] ? [make("td"), make("td")] : [
                make(moved(sum) < 0 ? "td.less" : "td.more", model.change(sum[id], sum[old])),
                make("td.muted", model.verdict(sum[id], sum[old]))],
        },
        { id: `${id}-before`, label: "before", span: 1, rank: (sum) => sum[old], cells: (sum) => [shareCell(sum[old], before.total[0])] },
        { id: `${id}-after`, label: "after", span: 1, rank: (sum) => sum[id], cells: (sum) => [shareCell(sum[id], after.total[0])] }];
    });
}

/** @type {WeakMap<object, Tally[]>} */
const methodSums = new WeakMap();

/** @param {import("./tree.js").Tree} tree */
export function tallyMethods(tree) {
    const sums = methodSums.get(tree) ?? tally(tree, (node) => tree.method[node]);
    methodSums.set(tree, sums);
    return sums;
}

/** @param {Model} model */
export function showTable(model, limit = PAGE_ROWS) {
    const { names } = model.tree, columns = numberColumns(model);
    const reversed = state.sort.startsWith("-"), sort = state.sort.slice(Number(reversed)) || "self";
    const rank = columns.find(({ id }) => id === sort)?.rank ?? (() => 0);
    const sums = tallyMethods(model.tree).filter(({ key }) => model.matches?.methods[key] ?? true);
    sums.sort((a, b) => (rank(b) - rank(a) || (names[a.key] < names[b.key] ? -1 : 1)) * (reversed ? -1 : 1));
    const head = [...columns, { id: "name", label: "Method", span: 1 }].map(({ id, label, span }) => {
        const control = button(label, () => setState({ sort: id === sort && !reversed ? `-${id}` : id }));
        const cell = Object.assign(make(id === "name" ? "th.name" : "th", control), { colSpan: span });
        if (id === sort)
            cell.setAttribute("aria-sort", reversed === (id === "name") ? "descending" : "ascending");
        return cell;
    });
    const rows = sums.slice(0, limit).map((sum) => make(names[sum.key] === state.method ? "tr.chosen" : "tr",
        ...columns.flatMap(({ cells }) => cells(sum)), methodCell(model, sum.node)));
    const more = sums.length > limit ?
        button(`Show more: ${countText(sums.length - limit)} methods follow`, () => showTable(model, limit * 5)) : "";
    byId("table").replaceChildren(make("table", make("thead", make("tr", ...head)), make("tbody", ...rows)), more);
}
