// The boxes of a flame graph. A box merges the nodes that have one path of names. Its children are
// worked out when first needed, so the cost of a view follows what is on screen.

import { state } from "./state.js";

export class Box {
    /**
     * @param {Box | null} parent
     * @param {number} method
     */
    constructor(parent, method) {
        this.parent = parent;
        this.method = method;
        /** @type {number} */
        this.depth = parent ? parent.depth + 1 : 0;
        this.left = 0;
        this.width = 0;
        this.after = 0;
        this.before = 0;
        /** Rows beyond this one, on its longest stack. */
        this.height = 0;
        /** @type {number[]} */
        this.nodes = [];
        /** @type {number[]} Bottom-up only: the leaf from which each node was reached. */
        this.leaves = [];
        /** @type {Box[] | null} */
        this.children = null;
        this.kind = "";
    }
}

export class Boxes {
    /**
     * @param {import("./model.js").Model} model
     * @param {boolean} bottomUp
     */
    constructor(model, bottomUp) {
        this.model = model;
        const tree = this.tree = model.tree;
        this.bottomUp = bottomUp;
        this.afterShare = tree.before && state.width === "before" ? 0 : 1;
        this.beforeShare = !tree.before || state.width === "after" ? 0 : model.beforeScale();
        this.heights = tree.height;
        if (bottomUp) {
            this.heights = new Int32Array(tree.parent.length).fill(-1);
            for (let node = 1; node < tree.parent.length; node++)
                this.heights[node] = this.heights[tree.parent[node]] + 1;
        }
        const after = tree.after.total[0], before = tree.before?.total[0] ?? 0;
        this.root = Object.assign(new Box(null, 0), {
            after, before, width: this.widthOf(after, before), height: tree.height[0], nodes: [0],
        });
    }

    /**
     * @param {number} after
     * @param {number} before
     */
    widthOf(after, before) {
        return after * this.afterShare + before * this.beforeShare;
    }

    /** @param {Box} box */
    name(box) {
        return box.parent ? this.tree.names[box.method] : "all";
    }

    /** @param {Box} box */
    children(box) {
        if (box.children)
            return box.children;
        const { after, before, first, next, parent, method, names } = this.tree;
        const side = this.bottomUp ? "self" : "total", weights = after[side], weightsBefore = before?.[side];
        /** @type {Map<number, Box>} */
        const merged = new Map();
        const add = (/** @type {number} */ node, /** @type {number} */ weighed) => {
            let child = merged.get(method[node]);
            if (!child)
                merged.set(method[node], child = new Box(box, method[node]));
            child.nodes.push(node);
            if (this.bottomUp)
                child.leaves.push(weighed);
            child.after += weights[weighed];
            child.before += weightsBefore?.[weighed] ?? 0;
            child.height = Math.max(child.height, this.heights[node]);
        };
        if (!this.bottomUp) {
            for (const node of box.nodes)
                for (let child = first[node]; child; child = next[child])
                    add(child, child);
        } else if (box.parent) {
            box.nodes.forEach((node, i) => parent[node] && add(parent[node], box.leaves[i]));
        } else {
            for (let node = 1; node < parent.length; node++)
                if (weights[node] || weightsBefore?.[node])
                    add(node, node);
        }
        const children = [...merged.values()].filter((child) => child.width = this.widthOf(child.after, child.before));
        const byWidth = state.order ? state.order === "width" : this.bottomUp;
        children.sort((a, b) => byWidth && b.width - a.width || (names[a.method] < names[b.method] ? -1 : 1));
        let left = box.left;
        for (const child of children) {
            child.left = left;
            left += child.width;
        }
        return box.children = children;
    }

    /**
     * The width of each kind of frame in the box, widest first.
     * @param {Box} box
     */
    kinds(box) {
        const { after, before } = this.tree, side = this.bottomUp ? "self" : "total";
        /** @type {Map<string, number>} */
        const widths = new Map();
        box.nodes.forEach((node, i) => {
            const weighed = box.leaves[i] ?? node, kind = this.model.kindOf(node);
            widths.set(kind, (widths.get(kind) ?? 0) + this.widthOf(after[side][weighed], before?.[side][weighed] ?? 0));
        });
        return [...widths].sort((a, b) => b[1] - a[1]);
    }

    /** @param {Box} box */
    kind(box) {
        if (!box.kind) {
            const first = this.model.kindOf(box.nodes[0]);
            box.kind = box.nodes.every((node) => this.model.kindOf(node) === first) ? first : this.kinds(box)[0][0];
        }
        return box.kind;
    }

    /** @param {Box} box Whether any of its stacks matches the search. */
    holdsMatch(box) {
        const { matches } = this.model;
        if (!matches || !box.parent)
            return Boolean(matches);
        return box.nodes.some((node) => this.bottomUp ? matches.inside[node] : matches.after[node] || matches.before?.[node]);
    }

    /** The outermost boxes that match the search, widest first. */
    matching() {
        const found = [], waiting = [this.root];
        for (let box; (box = waiting.pop());)
            for (const child of this.children(box))
                if (this.model.matches?.methods[child.method])
                    found.push(child);
                else if (this.holdsMatch(child))
                    waiting.push(child);
        return found.sort((a, b) => b.width - a.width);
    }

    /**
     * The box at this depth that covers a position, or the deepest on the way to it.
     * @param {number} depth
     * @param {number} position
     */
    at(depth, position) {
        let box = this.root;
        while (box.depth < depth) {
            const child = this.children(box).find(({ left, width }) => position >= left && position < left + width);
            if (!child)
                break;
            box = child;
        }
        return box;
    }

    /** @param {Box} box Its names, from the root. */
    path(box) {
        const names = [];
        for (let step = box; step.parent; step = step.parent)
            names.push(this.name(step));
        return names.reverse();
    }

    /** @param {string[]} path Names that are no longer on it are passed over. */
    follow(path) {
        let box = this.root;
        for (const name of path)
            box = this.children(box).find((child) => this.name(child) === name) ?? box;
        return box;
    }
}
