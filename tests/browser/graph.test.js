// The views of one profile: the graphs, search, the table and transforms.
import assert from "node:assert/strict";
import { test } from "node:test";
import { colourAt, frameAt, open, press, render, rowsOf, sample, spot, walk } from "./support.js";

const samples = [
    sample("main:5;parse:20;parse:21;read:30", 300),
    sample("main:5;parse:22", 100),
    sample("main:6;write:40;read:30", 500),
    sample("main:6;write:41", 100),
];
const file = render({ samples });

test("frames are as wide as their samples, and lines of one method merge", async (t) => {
    const page = await open(t, file);
    assert.equal(await frameAt(page, 0.39, 2), "parse · 40.0% · 400 ms · 40 samples · 0.04 cores");
    assert.match(await frameAt(page, 0.41, 2), /^write · 60.0%/);
    assert.match(await page.textContent("#tip"), /Self10.0% · 100 ms/);
    assert.equal(await frameAt(page, 0.95, 3), "");
    await press(page, "Widest first");
    assert.match(await frameAt(page, 0.1, 2), /^write/);
});

test("the icicle hangs from the top, and bottom-up starts from the leaves", async (t) => {
    const page = await open(t, file), flame = await walk(page);
    assert.equal(Object.keys(flame).length, 6);
    await press(page, "Icicle");
    assert.deepEqual(await walk(page), flame);
    await press(page, "Bottom-up");
    const bottomUp = {
        read: "800 ms", "read;write": "500 ms", "read;write;main": "500 ms", "read;parse": "300 ms",
        "read;parse;parse": "300 ms", "read;parse;parse;main": "300 ms",
        parse: "100 ms", "parse;main": "100 ms", write: "100 ms", "write;main": "100 ms",
    };
    assert.deepEqual(await walk(page), bottomUp);
    assert.deepEqual(await walk(await open(t, render({ samples, reverse: true }))), bottomUp);
});

test("a click zooms, the URL keeps the view, and Back undoes it", async (t) => {
    const page = await open(t, file);
    await page.fill("#search", "read");
    await page.mouse.click(...await spot(page, 0.2, 2));
    assert.match(await frameAt(page, 0.99, 2), /^parse/);
    const copy = await open(t, file, new URL(page.url()).hash.slice(1));
    assert.match(await frameAt(copy, 0.99, 2), /^parse/);
    assert.equal(await copy.textContent("#matched"), "80.0% matched");
    await page.goBack();
    await page.locator("#unzoom").waitFor({ state: "hidden" });
    assert.match(await frameAt(page, 0.98, 2), /^write/);
});

test("Ctrl and the wheel zoom about the pointer", async (t) => {
    const page = await open(t, file);
    await page.mouse.move(...await spot(page, 0, 1));
    await page.keyboard.down("Control");
    for (let i = 0; i < 4; i++)
        await page.mouse.wheel(0, -100);
    await page.waitForURL(/zoom=0_0_0\.25/);
    assert.match(await frameAt(page, 0.99, 2), /^parse/);
    assert.ok(await page.isVisible("#unzoom"));
});

test("the graph fills the window when that changes size", async (t) => {
    const page = await open(t, file);
    await page.setViewportSize({ width: 600, height: 500 });
    await page.waitForFunction(() => document.getElementById("flames").clientWidth < 600);
    assert.match(await frameAt(page, 0.39, 2), /^parse/);
    assert.match(await frameAt(page, 0.41, 2), /^write/);
});

test("a URL that makes no sense shows the whole profile", async (t) => {
    const page = await open(t, file, "zoom=9_x_-1&view=constructor&event=no&range=7-2&transform=toString:(&sort=?");
    assert.match(await frameAt(page, 0.5, 0), /^all · 100.0% · 1 s/);
});

test("search marks frames and counts each sample once", async (t) => {
    const page = await open(t, file), plain = await colourAt(page, 0.25, 3);
    await page.keyboard.press("/");
    for (const [pattern, share] of [["parse", "40.0%"], ["parse|read", "90.0%"], ["PARSE", "0.00%"], ["read(", "0.00%"], ["^r.*d$", "80.0%"]]) {
        await page.fill("#search", pattern);
        assert.equal(await page.textContent("#matched"), `${share} matched`);
    }
    assert.deepEqual(await colourAt(page, 0.25, 4), [240, 140, 255, 255]);
    assert.ok((await colourAt(page, 0.25, 3))[3] < plain[3]);
    await page.keyboard.press("Enter");
    assert.match(await page.textContent("#status"), /^read · 50.0%/);
    await page.keyboard.press("n");
    assert.match(await page.textContent("#status"), /^read · 30.0%/);
});

test("a sample far narrower than a pixel is drawn, found and reached", async (t) => {
    const page = await open(t, render({ samples: [sample("a", 5e6), sample("needle;tip", 10), sample("z", 5e6)] }));
    assert.ok((await colourAt(page, 0.5, 2))[3] > 0);
    await page.fill("#search", "tip");
    assert.equal(await page.textContent("#matched"), "<0.01% matched");
    await page.mouse.click(...await spot(page, 0.5, 2));
    assert.match(await frameAt(page, 0.9, 2), /^tip · <0.01% · 10 ms/);
});

test("the table sorts, counts recursion once, and follows the search", async (t) => {
    const page = await open(t, file, "view=table");
    assert.deepEqual(await rowsOf(page, "#table"), [
        "80.0%|800 ms|80.0%|800 ms|read", "10.0%|100 ms|40.0%|400 ms|parse",
        "10.0%|100 ms|60.0%|600 ms|write", "||100.0%|1 s|main"]);
    const names = async () => (await rowsOf(page, "#table")).map((row) => row.split("|")[4]);
    await press(page, "Total");
    assert.deepEqual(await names(), ["main", "read", "write", "parse"]);
    await page.click("th[aria-sort] button");
    assert.deepEqual(await names(), ["parse", "write", "read", "main"]);
    await page.fill("#search", "e$");
    assert.deepEqual(await names(), ["parse", "write"]);
});

test("a method's details give its callers, callees and lines", async (t) => {
    const page = await open(t, file);
    await page.mouse.click(...await spot(page, 0.5, 3), { button: "right" });
    assert.deepEqual(await rowsOf(page, "#callers"), ["62.5%|500 ms|write", "37.5%|300 ms|parse"]);
    await page.click("#callers button[title=write]");
    assert.deepEqual(await rowsOf(page, "#callees"), ["83.3%|500 ms|read"]);
    assert.deepEqual(await rowsOf(page, "#lines"), ["83.3%|500 ms|App.java line 40", "16.7%|100 ms|App.java line 41 self 100 ms"]);
    await press(page, "Focus");
    assert.deepEqual(await walk(page), { write: "600 ms", "write;read": "500 ms" });
    assert.match(await page.textContent("#filters"), /Focus on write.*Showing 60.0% of 1 s/);
});

test("each transform reshapes the graph, and can be undone", async (t) => {
    const page = await open(t, file), whole = await walk(page);
    const write = { "main;write": "600 ms", "main;write;read": "500 ms" };
    for (const [verb, pattern, expected] of [
        ["hide", "parse|write", { main: "1 s", "main;read": "800 ms" }],
        ["focus", "read", { read: "800 ms" }],
        ["drop", "parse", { main: "600 ms", ...write }],
        ["fold", "parse", { main: "1 s", "main;parse": "400 ms", ...write }],
        ["recursion", "", { main: "1 s", "main;parse": "400 ms", "main;parse;read": "300 ms", ...write }],
        ["rename", "^...t?s?(e)$", { main: "1 s", "main;e!": "1 s", "main;e!;e!": "300 ms", "main;e!;e!;read": "300 ms", "main;e!;read": "500 ms" }],
    ]) {
        await page.click("#transform-picker summary");
        await page.selectOption("#verb", verb);
        await page.fill("#pattern", pattern);
        if (verb === "rename")
            await page.fill("#replacement", "$1!");
        await press(page, "Apply");
        assert.deepEqual(await walk(page), expected, verb);
        await page.keyboard.press("u");
        assert.deepEqual(await walk(page), whole);
    }
});

test("transforms chain, and collapse recursion through other methods", async (t) => {
    const loop = render({ samples: [sample("run;a;b;a;b;a;leaf", 30), sample("run;a;b", 10), sample("other", 10)] });
    const page = await open(t, loop, "transform=focus:^a$&transform=recursion:^a$&transform=hide:leaf");
    assert.deepEqual(await walk(page), { a: "40 ms", "a;b": "10 ms" });
});

test("the keyboard zooms, hides and opens the help", async (t) => {
    const page = await open(t, file);
    for (const key of ["ArrowUp", "ArrowUp", "ArrowLeft", "Enter"])
        await page.keyboard.press(key);
    assert.match(await frameAt(page, 0.99, 2), /^parse/);
    await page.keyboard.press("Escape");
    assert.match(await frameAt(page, 0.98, 2), /^write/);
    await page.keyboard.press("h");
    assert.match(await frameAt(page, 0.8, 2), /^read/);
    await page.keyboard.press("?");
    assert.match(await page.innerText("#help"), /Zoom to the frame/);
    await page.click("#help button");
    assert.ok(await page.isHidden("#help"));
});

test("kinds of frame have the colours of the legend, in light and dark", async (t) => {
    const kinds = ["interpreted", "compiled", "native"];
    const page = await open(t, render({ samples: [sample(kinds.map((kind) => ({ name: kind, kind })), 10)] }));
    assert.deepEqual(await page.locator("#legend span").allTextContents(), ["Java, interpreted", "Java, compiled", "Native"]);
    const strongest = async (row) => {
        const colour = (await colourAt(page, 0.9, row)).slice(0, 3);
        return "rgb"[colour.indexOf(Math.max(...colour))];
    };
    assert.deepEqual([await strongest(1), await strongest(2), await strongest(3)], ["b", "g", "r"]);
    const [light] = await colourAt(page, 0.9, 2);
    await page.emulateMedia({ colorScheme: "dark" });
    await page.waitForSelector("html.dark");
    assert.ok((await colourAt(page, 0.9, 2))[0] < light / 2);
    await page.keyboard.press("t");
    assert.equal((await colourAt(page, 0.9, 2))[0], light);
});
