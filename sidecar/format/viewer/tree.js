// A weighted tree of stacks, in flat arrays. A parent comes before its children, and node 0 is the
// root. Siblings may share a method: boxes.js merges them, for the part that is on screen.

/**
 * @typedef {object} Shape
 * @property {string[]} names
 * @property {Int32Array} parent
 * @property {Int32Array} frame
 * @property {Int32Array} method Indexes `names`.
 *
 * @typedef {{self: Float64Array, total: Float64Array}} Weights
 * @typedef {ReturnType<typeof weighTree>} Tree
 */

/**
 * @param {Int32Array} parent
 * @param {Float64Array} self
 * @returns {Weights}
 */
function sumUp(parent, self) {
    const total = self.slice();
    for (let node = parent.length - 1; node > 0; node--)
        total[parent[node]] += total[node];
    return { self, total };
}

/**
 * Links the nodes that have weight.
 * @param {Shape} shape
 * @param {Float64Array} self
 * @param {Float64Array | null} selfBefore
 */
export function weighTree(shape, self, selfBefore) {
    const { parent } = shape, size = parent.length;
    const after = sumUp(parent, self), before = selfBefore && sumUp(parent, selfBefore);
    const first = new Int32Array(size), next = new Int32Array(size), height = new Int32Array(size);
    for (let node = size - 1; node > 0; node--) {
        if (!after.total[node] && !before?.total[node])
            continue;
        const up = parent[node];
        next[node] = first[up];
        first[up] = node;
        if (height[node] >= height[up])
            height[up] = height[node] + 1;
    }
    return { ...shape, after, before, first, next, height };
}

/**
 * Marks the nodes whose stack has a frame that passes the test.
 * @param {Shape} shape
 * @param {Uint8Array} bits For each method; a node gets those of all its frames.
 */
export function inherit(shape, bits) {
    const { parent, method } = shape, marks = new Uint8Array(parent.length);
    for (let node = 1; node < marks.length; node++)
        marks[node] = marks[parent[node]] | bits[method[node]];
    return marks;
}

/**
 * @param {Tree} tree
 * @param {RegExp} pattern
 */
export function searchTree(tree, pattern) {
    const methods = Uint8Array.from(tree.names, (name) => Number(pattern.test(name)));
    const inside = inherit(tree, methods);
    const matched = (/** @type {Weights} */ { self }) =>
        sumUp(tree.parent, self.map((weight, node) => weight * inside[node])).total;
    return { methods, inside, after: matched(tree.after), before: tree.before && matched(tree.before) };
}

/** @typedef {{key: number, node: number, self: number, total: number, selfBefore: number, totalBefore: number, open: number}} Tally */

/**
 * Sums weights by key. A stack counts once towards a key's total, however often it recurses.
 * @param {Tree} tree
 * @param {(node: number) => number} keyOf Negative to leave the node out.
 */
export function tally(tree, keyOf) {
    const { after, before, first, next, parent } = tree;
    /** @type {Map<number, Tally>} */
    const sums = new Map();
    /** @type {(Tally | undefined)[]} */
    const path = [];
    for (let node = first[0]; node;) {
        const key = keyOf(node);
        let sum = sums.get(key);
        if (!sum && key >= 0)
            sums.set(key, sum = { key, node, self: 0, total: 0, selfBefore: 0, totalBefore: 0, open: 0 });
        path.push(sum);
        if (sum) {
            sum.self += after.self[node];
            sum.selfBefore += before?.self[node] ?? 0;
            if (!sum.open++) {
                sum.total += after.total[node];
                sum.totalBefore += before?.total[node] ?? 0;
            }
            if (after.total[node] > after.total[sum.node])
                sum.node = node;
        }
        let onward = first[node];
        for (; !onward && node; node = parent[node]) {
            const left = path.pop();
            if (left)
                left.open--;
            onward = next[node];
        }
        node = onward;
    }
    return [...sums.values()];
}
