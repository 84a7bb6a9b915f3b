// Draws the rows of a flame graph that are on screen.

import { changeColour, kindColour, theme } from "./colours.js";
import { packageLength } from "./words.js";

export const ROW = 18;
// Neighbours narrower than this are drawn together, as a faint column as tall as their stacks.
const NARROW = 3;
const ELLIPSIS = 12;

/**
 * @typedef {import("./boxes.js").Box} Box
 * @typedef {{boxes: Box[], narrow: boolean, x: number, y: number, width: number, height: number}} Patch
 *
 * @typedef {object} Viewport
 * @property {number} width
 * @property {number} height
 * @property {number} from The weight at the left edge.
 * @property {number} to
 * @property {number} rootY
 * @property {number} stepY From one depth to the next.
 */

/**
 * @param {import("./boxes.js").Boxes} boxes
 * @param {Viewport} view
 */
export function layOut(boxes, view) {
    const { from, to, rootY, stepY } = view, scale = view.width / (to - from);
    const lastDepth = (stepY > 0 ? view.height - rootY : rootY + ROW) / ROW;
    /** @type {Patch[]} */
    const patches = [];
    const place = (/** @type {Box[]} */ run, /** @type {boolean} */ narrow) => {
        const first = run[0], last = run[run.length - 1];
        const x = Math.max(0, (first.left - from) * scale), end = Math.min(view.width, (last.left + last.width - from) * scale);
        const rows = narrow ? run.reduce((most, box) => Math.max(most, box.height), 0) : 0;
        const y = rootY + first.depth * stepY + Math.min(0, rows * stepY), height = (rows + 1) * ROW;
        if (y < view.height && y + height > 0)
            patches.push({ boxes: run, narrow, x, y, width: end - x, height });
    };
    const waiting = boxes.root.width ? [boxes.root] : [];
    for (let box; (box = waiting.pop());) {
        place([box], false);
        if (box.depth + 1 > lastDepth)
            continue;
        /** @type {Box[]} */
        let run = [];
        for (const child of boxes.children(box)) {
            if ((child.left + child.width - from) * scale < 1e-6 || (to - child.left) * scale < 1e-6)
                continue;
            const wide = child.width * scale >= NARROW;
            if (run.length && (wide || (child.left - run[0].left) * scale >= NARROW)) {
                place(run, true);
                run = [];
            }
            (wide ? waiting : run).push(child);
        }
        if (run.length)
            place(run, true);
    }
    return patches;
}

/** @type {number[]} By character code. Adding these up is far cheaper than measuring each label. */
const letterWidths = [];

/**
 * How many of the text's characters fit.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} room
 */
function countFitting(pen, text, room) {
    let count = 0;
    while (count < text.length && (room -= letterWidths[text.charCodeAt(count)] ??= pen.measureText(text[count]).width) >= 0)
        count++;
    return count;
}

/**
 * As much of a name as fits: the package goes first, then the class, then the end.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} name
 * @param {number} room
 */
function fitLabel(pen, name, room) {
    if (countFitting(pen, name, room) === name.length)
        return name;
    const short = name.slice(packageLength(name));
    if (countFitting(pen, short, room) === short.length)
        return short;
    const [, owner, method = short] = /^([A-Z].*)(?:\.|::)([a-zA-Z_<~][\w$<>]*)$/.exec(short) ?? [];
    if (countFitting(pen, method, room) < method.length) {
        const count = countFitting(pen, method, room - ELLIPSIS);
        return count > 2 ? `${method.slice(0, count)}…` : "";
    }
    const kept = countFitting(pen, method + owner, room - ELLIPSIS) - method.length;
    return kept > 2 ? `${owner.slice(0, kept)}…${method}` : method;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./boxes.js").Boxes} boxes
 * @param {Patch[]} patches
 * @param {number} zoomDepth Rows before it are only context.
 */
export function paint(pen, boxes, patches, zoomDepth) {
    const { model } = boxes, { matches } = model, scale = model.beforeScale();
    const density = devicePixelRatio, snap = (/** @type {number} */ x) => Math.round(x * density) / density;
    for (const { boxes: run, narrow, x, y, width, height } of patches) {
        const box = run[0], name = boxes.name(box);
        const match = narrow ? run.some((each) => boxes.holdsMatch(each) && !boxes.bottomUp || matches?.methods[each.method]) :
            box.parent && matches?.methods[box.method];
        if (match)
            pen.fillStyle = theme.match;
        else if (boxes.tree.before)
            pen.fillStyle = changeColour(box.after, box.before * scale);
        else if (narrow)
            pen.fillStyle = kindColour(model.kindOf(box.nodes[0]));
        else
            pen.fillStyle = box.parent ? kindColour(boxes.kind(box), name) : kindColour("thread");
        const faded = box.depth < zoomDepth || matches && !match;
        pen.globalAlpha = (narrow && !match ? 0.42 : 1) * (faded ? 0.45 : 1);
        const left = snap(x), span = snap(x + width) - left;
        pen.fillRect(left, y, narrow ? Math.max(span, match ? 1 : 0.3) : span - 1, height - 1);
        if (narrow || width < 34)
            continue;
        pen.globalAlpha = faded ? 0.7 : 1;
        pen.fillStyle = theme.ink;
        pen.fillText(fitLabel(pen, box.parent ? name : `all · ${model.amount(box.after)}`, width - 8), left + 4, y + ROW / 2);
    }
    pen.globalAlpha = 1;
}
