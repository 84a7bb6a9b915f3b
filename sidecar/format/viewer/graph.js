// The flame graph on screen: scrolling, zooming and pointing. The canvas is only as tall as the
// window, whatever the depth.

import { Boxes } from "./boxes.js";
import { kindLabel, theme } from "./colours.js";
import { byId, make, showTip, startDrawing } from "./dom.js";
import { layOut, paint, ROW } from "./paint.js";
import { saveState, setState, state } from "./state.js";
import { shareText } from "./words.js";

/** @typedef {import("./boxes.js").Box} Box */

const GLIDE_MS = 140;

export class Graph {
    /** @param {import("./model.js").Model} model */
    constructor(model) {
        this.model = model;
        this.scroller = byId("graph");
        this.canvas = /** @type {HTMLCanvasElement} */ (byId("flames"));
        this.boxes = new Boxes(model, false);
        this.upward = true;
        this.zoom = { box: this.boxes.root, from: 0, to: 0 };
        this.glide = { from: 0, to: 0, start: -Infinity };
        /** @type {Box | null} What the pointer or the arrow keys are on. */
        this.cursor = null;
        /** @type {import("./paint.js").Patch[]} */
        this.patches = [];
        this.pending = 0;
        this.saving = 0;
        this.scroller.onscroll = () => this.redraw();
        new ResizeObserver(() => {
            const { canvas, scroller } = this;
            if (canvas.clientWidth !== scroller.clientWidth || canvas.clientHeight !== scroller.clientHeight)
                this.redraw();
        }).observe(this.scroller);
        this.canvas.onmousemove = (event) => this.hover(event);
        this.canvas.onmouseleave = () => {
            showTip();
            this.point(null);
        };
        this.canvas.onclick = (event) => {
            const patch = this.patchAt(event);
            if (patch)
                this.zoomTo(patch.boxes);
        };
        this.canvas.oncontextmenu = (event) => {
            const box = this.patchAt(event)?.boxes[0];
            if (box?.parent) {
                event.preventDefault();
                showTip();
                setState({ method: this.boxes.name(box) });
            }
        };
        this.canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    }

    /**
     * Shows the model afresh, zoomed as the state says or else on the same path as before.
     * @param {string} view
     * @param {boolean} zoomGiven
     */
    rebuild(view, zoomGiven) {
        const bottomUp = view === "bottom-up";
        const path = bottomUp === this.boxes.bottomUp ? this.boxes.path(this.zoom.box) : [];
        this.boxes = new Boxes(this.model, bottomUp);
        this.upward = view === "flame";
        this.scroller.classList.toggle("upward", this.upward);
        this.zoom = { box: this.boxes.root, from: 0, to: 0 };
        this.point(null);
        if (!zoomGiven) {
            const box = this.boxes.follow(path);
            state.zoom = this.zoomText(box.depth, box.left, box.left + box.width);
            saveState(false);
        }
        this.scrollTo(0);
        this.applyZoom(false);
    }

    /**
     * @param {number} depth
     * @param {number} from
     * @param {number} to
     */
    zoomText(depth, from, to) {
        const { width } = this.boxes.root, part = (/** @type {number} */ x) => Number((x / width).toFixed(14));
        return depth || from > 0 || to < width ? `${depth}_${part(from)}_${part(to)}` : "";
    }

    /** @param {Box[]} run Neighbours. */
    zoomTo(run) {
        const first = run[0], last = run[run.length - 1];
        setState({ zoom: this.zoomText(first.depth - Number(run.length > 1), first.left, last.left + last.width) });
    }

    applyZoom(glide = true) {
        const { root } = this.boxes, [depth, start, end] = state.zoom.split("_").map(Number);
        const valid = depth >= 0 && start >= 0 && end > start && end <= 1;
        const from = valid ? start * root.width : 0, to = valid ? end * root.width : root.width;
        const box = valid ? this.boxes.at(depth, (from + to) / 2) : root;
        const whole = Math.abs(to - from - box.width) < box.width / 1000;
        const moves = glide && !matchMedia("(prefers-reduced-motion)").matches;
        this.glide = { from: this.zoom.from, to: this.zoom.to, start: moves ? performance.now() : -Infinity };
        this.zoom = whole ? { box, from: box.left, to: box.left + box.width } : { box, from, to };
        byId("rows").style.height = `${(box.depth + box.height + 2) * ROW}px`;
        byId("empty").hidden = root.width > 0;
        this.reveal(box);
        this.draw();
    }

    /** @param {number} offset Pixels from the root's edge. */
    scrollTo(offset) {
        this.scroller.scrollTop = this.upward ? -offset : offset;
    }

    /** @param {Box} box */
    reveal(box) {
        const at = box.depth * ROW, offset = Math.abs(this.scroller.scrollTop), room = this.scroller.clientHeight;
        if (at < offset || at + 3 * ROW > offset + room)
            this.scrollTo(Math.max(0, at - Math.min(room / 4, 6 * ROW)));
    }

    redraw() {
        this.pending ||= requestAnimationFrame(() => this.draw());
    }

    draw() {
        cancelAnimationFrame(this.pending);
        this.pending = 0;
        const { clientWidth: width, clientHeight: height, scrollTop } = this.scroller, offset = Math.round(Math.abs(scrollTop));
        if (!width || !height)
            return;
        const left = Math.max(0, 1 - (performance.now() - this.glide.start) / GLIDE_MS) ** 3;
        const from = this.zoom.from + (this.glide.from - this.zoom.from) * left;
        const to = this.zoom.to + (this.glide.to - this.zoom.to) * left;
        const rootY = this.upward ? height - ROW + offset : -offset, stepY = this.upward ? -ROW : ROW;
        const pen = startDrawing(this.canvas, width, height);
        this.patches = layOut(this.boxes, { width, height, from, to, rootY, stepY });
        paint(pen, this.boxes, this.patches, this.zoom.box.depth);
        this.outline();
        if (left)
            this.redraw();
    }

    outline() {
        const patch = this.patches.find(({ boxes }) => this.cursor && boxes.includes(this.cursor));
        const { style } = byId("cursor");
        style.display = patch ? "block" : "none";
        if (patch)
            Object.assign(style, {
                left: `${patch.x}px`, top: `${patch.y}px`, width: `${patch.width}px`,
                height: `${patch.height - 1}px`, outlineColor: theme.ink,
            });
    }

    /** @param {MouseEvent} event */
    patchAt({ offsetX, offsetY }) {
        const near = (/** @type {number} */ slack) => this.patches.find(({ x, y, width, height }) =>
            offsetX >= x - slack && offsetX < x + width + slack && offsetY >= y && offsetY < y + height);
        return near(0) ?? near(1);
    }

    /** @param {Box | null} box */
    point(box) {
        this.cursor = box;
        byId("status").textContent = box ? `${this.boxes.name(box)} · ${this.model.describe(box.after)}` : "";
        this.outline();
    }

    /** @param {MouseEvent} event */
    hover(event) {
        const patch = this.patchAt(event);
        this.point(patch?.boxes[0] ?? null);
        this.canvas.style.cursor = patch ? "pointer" : "";
        showTip(event, patch && this.explain(patch.boxes));
    }

    /** @param {Box[]} run */
    explain(run) {
        const { model, boxes } = this, box = run[0];
        const sum = (/** @type {Box[]} */ list, /** @type {"after" | "before"} */ side) =>
            list.reduce((total, each) => total + each[side], 0);
        const after = sum(run, "after"), before = sum(run, "before");
        const line = (/** @type {string} */ label, /** @type {string} */ text) => make("div", make("span.muted", label), text);
        const lines = [make("b", boxes.name(box) + (run.length > 1 ? ` and ${run.length - 1} more narrow frames` : ""))];
        if (boxes.tree.before)
            return [...lines, line("Before", model.describe(before, true)), line("After", model.describe(after)),
                line("Change", `${model.change(after, before)} (${model.verdict(after, before)})`)];
        lines.push(line("Total", model.describe(after)));
        if (run.length > 1 || !box.parent)
            return lines;
        if (!boxes.bottomUp)
            lines.push(line("Self", model.describe(after - sum(boxes.children(box), "after"))));
        if (this.zoom.box.parent && box.depth > this.zoom.box.depth)
            lines.push(line("Of zoom", shareText(after, this.zoom.box.after)));
        const kinds = boxes.kinds(box), file = model.fileOf(box.nodes[0]);
        lines.push(line("Kind", kinds.map(([kind, width]) =>
            kindLabel(kind) + (kinds.length > 1 ? ` ${shareText(width, box.width)}` : "")).join(" · ")));
        return file ? [...lines, line("In", file)] : lines;
    }

    /** @param {WheelEvent} event Pinching, or the wheel with Ctrl, zooms; sideways, it pans. */
    wheel(event) {
        const scaling = event.ctrlKey || event.metaKey;
        if (!scaling && Math.abs(event.deltaX) <= Math.abs(event.deltaY))
            return;
        event.preventDefault();
        const { from, to } = this.zoom, { width } = this.boxes.root, at = event.offsetX / this.scroller.clientWidth;
        const factor = scaling ? 2 ** (Math.max(-50, Math.min(50, event.deltaY)) / 100) : 1;
        const span = Math.min(width, Math.max(width / 1e9, (to - from) * factor));
        const shift = scaling ? (to - from - span) * at : span * event.deltaX / this.scroller.clientWidth;
        const start = Math.max(0, Math.min(width - span, from + shift));
        let { box } = this.zoom;
        while (box.parent && (start < box.left || start + span > box.left + box.width))
            box = box.parent;
        this.zoom = { box, from: start, to: start + span };
        byId("rows").style.height = `${(box.depth + box.height + 2) * ROW}px`;
        state.zoom = this.zoomText(box.depth, start, start + span);
        // Browsers limit how often the URL may change.
        clearTimeout(this.saving);
        this.saving = setTimeout(() => setState({}, false), 200);
        this.redraw();
    }

    /**
     * Moves the cursor to a sibling, the parent or the widest child.
     * @param {number} sideways
     * @param {number} up On screen.
     */
    move(sideways, up) {
        const box = this.cursor ?? this.zoom.box, siblings = box.parent ? this.boxes.children(box.parent) : [box];
        const widest = () => this.boxes.children(box).reduce((best, child) => best === box || child.width > best.width ? child : best, box);
        const next = (sideways ? siblings[siblings.indexOf(box) + sideways] : up > 0 === this.upward ? widest() : box.parent) ?? box;
        const slack = next.width / 1000;
        if (next.left + next.width - slack < this.zoom.from || next.left + slack > this.zoom.to)
            this.zoomTo([next]);
        this.reveal(next);
        showTip();
        this.point(next);
    }

    /** @param {number} step Zooms to the next or the previous match. */
    visitMatch(step) {
        const found = this.boxes.matching(), at = found.indexOf(this.zoom.box);
        const box = found.at((at < 0 ? Math.min(step, 0) : at + step) % found.length);
        if (box) {
            this.zoomTo([box]);
            this.point(box);
        }
    }
}
