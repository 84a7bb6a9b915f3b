// Large, seeded profiles in collapsed form.

/**
 * Random walks on a call graph in which each method has a few callees, some hotter than others,
 * until the merged tree has `nodes` nodes.
 */
export function wideStacks(nodes, methods = 20000) {
    let seed = 1;
    const random = () => (seed = seed * 48271 % 2147483647) / 2147483647;
    const words = "order cart price stock user token query batch cache event parse write".split(" ");
    const word = () => words[Math.floor(random() * words.length)];
    const names = Array.from({ length: methods }, (_, i) => `com/acme/${word()}/${word()}/Service${i >> 3}.${word()}${i & 7}`);
    const callees = names.map(() => Array.from({ length: 4 }, () => Math.floor(random() * methods)));
    const root = new Map(), lines = [];
    for (let count = 0; count < nodes;) {
        const stack = [];
        for (let depth = 20 + random() * 40, method = 0, node = root; depth > 0; depth--) {
            stack.push(names[method]);
            if (!node.has(method)) {
                node.set(method, new Map());
                count++;
            }
            node = node.get(method);
            method = callees[method][Math.floor(4 * random() ** 6)];
        }
        lines.push(`${stack.join(";")} ${Math.ceil(1 / (random() + 0.05))}\n`);
    }
    return lines.join("");
}

/** Stacks that share `depth` frames, with a branch from every tenth. */
export function deepStacks(depth) {
    const frames = Array.from({ length: depth }, (_, i) => `app/Deep.level${i + 1}`);
    const branches = frames.flatMap((_, i) => i % 10 ? [] : `${frames.slice(0, i + 1).join(";")};app/Side.work 1\n`);
    return `${frames.join(";")} 1000\n${branches.join("")}`;
}
