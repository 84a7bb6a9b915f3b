// Opens pages as a reader does. Any script error, policy violation or request fails the test.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after } from "node:test";
import { FLAMECAR, startChromium } from "./chromium.js";

export const BUILD = dirname(FLAMECAR), MS = 1e6, ROW = 18;

const browser = await startChromium();
const context = await browser.newContext({ viewport: { width: 1200, height: 800 }, reducedMotion: "reduce" });
context.setDefaultTimeout(20000);
const folder = mkdtempSync(join(tmpdir(), "flamecar-test-"));
let files = 0;

after(async () => {
    await browser.close();
    rmSync(folder, { recursive: true });
});

export function save(extension, content = "") {
    const file = join(folder, `${files++}.${extension}`);
    writeFileSync(file, content);
    return file;
}

export function flamecar(...words) {
    return execFileSync(FLAMECAR, words, { env: { PATH: process.env.PATH }, stdio: "pipe", maxBuffer: Infinity });
}

/** A stack is "a;b:12;c", where 12 is a line, or a list of frames. */
export function sample(stack, ms, more = {}) {
    const frames = Array.isArray(stack) ? stack : stack.split(";").map((text) => {
        const [name, line] = text.split(/:(?=\d+$)/);
        return { name, line: Number(line ?? 0), file: "App.java" };
    });
    return { stack: frames, weight: ms * MS, ...more };
}

/** Ten seconds, sampled every 10 ms, unless the summary says otherwise. */
export function render(profile) {
    const complete = (each) => each && {
        ...each,
        summary: { start_ns: Date.UTC(2026, 0, 2, 3, 4, 5) * MS, duration_ns: 10000 * MS, intervals: { cpu: 10 * MS }, ...each.summary },
    };
    const request = { format: "html", ...complete(profile), before: complete(profile.before) };
    return save(request.format, execFileSync(join(BUILD, "tests/browser/make_page"), { input: JSON.stringify(request) }));
}

export async function open(test, file, fragment = "") {
    const page = await context.newPage(), problems = [];
    page.on("pageerror", (error) => problems.push(error.stack));
    page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
    page.on("dialog", (dialog) => problems.push(dialog.message()) && dialog.dismiss());
    page.on("request", (request) => request.isNavigationRequest() || problems.push(request.url()));
    test.after(async () => {
        await page.close();
        assert.deepEqual(problems, []);
    });
    await page.goto(`file://${file}#${fragment}`);
    if (file.endsWith(".html"))
        await page.waitForFunction(() => document.getElementById("legend") ?? document.body.textContent.includes("damaged"));
    return Object.assign(page, { problems });
}

export function press(page, label) {
    return page.getByRole("button", { name: label, exact: true }).click();
}

/** The point on the graph at a share of its width and a number of rows from the root's edge. */
export async function spot(page, share, row) {
    const { x, y, width, height } = await page.locator("#flames").boundingBox();
    const upward = await page.locator("#graph.upward").count(), offset = (row + 0.5) * ROW;
    return [x + share * width, upward ? y + height - offset : y + offset];
}

/** What the status line says of the frame there. */
export async function frameAt(page, share, row) {
    await page.mouse.move(...await spot(page, share, row));
    return page.textContent("#status");
}

export async function colourAt(page, share, row) {
    return page.evaluate(([x, y]) => {
        const canvas = document.getElementById("flames"), box = canvas.getBoundingClientRect();
        return [...canvas.getContext("2d").getImageData(x - box.x, y - box.y, 1, 1).data];
    }, await spot(page, share, row));
}

/** Each row's cells, joined by "|". */
export function rowsOf(page, selector) {
    return page.$$eval(`${selector} tr:has(td)`, (rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent.trim()).join("|")));
}

/** Every stack in a small graph as {"a;b": "total"}, found with the arrow keys. */
export function walk(page) {
    return page.evaluate(() => {
        const upward = document.querySelector("#graph.upward"), found = {};
        const key = (name) => {
            document.body.dispatchEvent(new KeyboardEvent("keydown", { key: name, bubbles: true }));
            return document.getElementById("status").textContent + document.getElementById("cursor").style.cssText;
        };
        const visit = (path, place) => {
            let here = key(upward ? "ArrowUp" : "ArrowDown");
            if (here === place)
                return;
            for (let last; here !== last;)
                [last, here] = [here, key("ArrowLeft")];
            for (let last; here !== last; [last, here] = [here, key("ArrowRight")]) {
                const [name, , amount] = here.split(" · ");
                found[[...path, name].join(";")] = amount;
                visit([...path, name], here);
            }
            key(upward ? "ArrowDown" : "ArrowUp");
        };
        visit([], key(upward ? "ArrowDown" : "ArrowUp"));
        return found;
    });
}
