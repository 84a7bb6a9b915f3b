// The page beside async-profiler's for the same stacks: file size and time to first paint.
//
//     node tests/bench/page.js [PROFILE...]
//
// With no arguments it records two workloads with async-profiler and generates two large profiles.
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { FLAMECAR, startChromium } from "../browser/chromium.js";
import { deepStacks, wideStacks } from "../browser/stacks.js";

const ROUNDS = 9, RECORD_SECONDS = 30;
const { ASPROF_HOME } = process.env;

function record(main, folder) {
    const file = join(folder, `${main}.jfr`);
    const agent = `-agentpath:${ASPROF_HOME}/lib/libasyncProfiler.so=start,event=ctimer,file=${file}`;
    spawnSync("sh", ["-c", `sleep ${RECORD_SECONDS} | timeout ${RECORD_SECONDS} "$@"`, "sh",
        "java", "-Xmx512m", agent, "-cp", join(dirname(FLAMECAR), "workloads"), main]);
    return file;
}

function save(folder, name, text) {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
}

// Runs in the page. Both viewers draw their first view in one task, on a canvas; the paint is
// over when the frame after that task has been made.
function watchPaint() {
    const { prototype } = CanvasRenderingContext2D, { fillRect } = prototype;
    window.painted = new Promise((resolve) => {
        prototype.fillRect = function (...corners) {
            prototype.fillRect = fillRect;
            requestAnimationFrame(() => scheduler.postTask(() => resolve(performance.now()), { priority: "user-blocking" }));
            fillRect.apply(this, corners);
        };
    });
}

async function firstPaint(browser, file) {
    const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
    await page.addInitScript(watchPaint);
    await page.goto(`file://${file}`, { timeout: 0 });
    const milliseconds = await page.evaluate("painted");
    await page.close();
    return milliseconds;
}

async function compare(browser, input, folder) {
    const pages = [join(folder, "ours.html"), join(folder, "peer.html")], times = [[], []];
    execFileSync(FLAMECAR, ["convert", input, "-f", pages[0]], { stdio: "pipe" });
    execFileSync(`${ASPROF_HOME}/bin/jfrconv`, [input, pages[1]], { stdio: "pipe" });
    for (let round = 0; round < ROUNDS; round++)
        for (const side of [0, 1])
            times[side].push(await firstPaint(browser, pages[side]));
    const cells = ([ours, peer]) => [ours.toFixed(0), peer.toFixed(0), (ours / peer).toFixed(2)];
    return [basename(input), ...cells(pages.map((page) => statSync(page).size / 1000)),
        ...cells(times.map((rounds) => rounds.sort((a, b) => a - b)[ROUNDS >> 1]))];
}

if (!ASPROF_HOME) {
    console.error("set ASPROF_HOME to the folder that holds async-profiler's bin and lib");
    process.exit(2);
}
const folder = mkdtempSync(join(tmpdir(), "flamecar-bench-"));
const inputs = process.argv.length > 2 ? process.argv.slice(2) : [record("Shop", folder), record("Javac", folder),
    save(folder, "500000-nodes.collapsed", wideStacks(500000)), save(folder, "3000-frames.collapsed", deepStacks(3000))];
const browser = await startChromium();
try {
    console.log("| Stacks | kB | async-profiler | ratio | First paint, ms | async-profiler | ratio |");
    console.log(`|${" --- |".repeat(7)}`);
    for (const input of inputs)
        console.log(`| ${(await compare(browser, input, folder)).join(" | ")} |`);
} finally {
    await browser.close();
    rmSync(folder, { recursive: true });
}
