// The page and the SVG as files: awkward names, size, damage and age.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { deepStacks, wideStacks } from "./stacks.js";
import { flamecar, frameAt, open, render, rowsOf, sample, save, spot } from "./support.js";

const AWKWARD = "</script><img src=x onerror=alert(1)>\"'&amp;]]><!--\0\x1b[2J\u202e名😀";
const SHOWN = "</script><img src=x onerror=alert(1)>\"'&amp;]]><!--\\x00\\x1b[2J\\xe2\\x80\\xae名😀";
const small = [sample("main;a", 750), sample("main;b;c", 249), sample("main;tiny", 1)];

const svgFrames = (page) => page.$$eval("#frames > svg", (frames) => Object.fromEntries(frames.map((frame) => {
    const { x, y, width } = frame.querySelector("rect").getBoundingClientRect();
    return [frame.firstChild.textContent.split("\n")[0], { x: Math.round(x), y, width: Math.round(width) }];
})));

test("awkward names stay text wherever the page shows them", async (t) => {
    const label = "<b>x</b>", frames = [`${AWKWARD}1`, `${AWKWARD}2`].map((name) => ({ name, file: label, line: 1, kind: "native" }));
    const page = await open(t, render({
        title: `</title>${label}`, summary: { labels: { [label]: label }, partial_reason: label, target: { pod: label } },
        samples: [sample(frames, 10, { thread: AWKWARD })],
    }));
    assert.equal(await page.title(), `</title>${label}`);
    assert.ok((await frameAt(page, 0.5, 2)).startsWith(`${SHOWN}2 · `));
    await page.keyboard.press("d");
    assert.deepEqual(await rowsOf(page, "#callers"), [`100.0%|10 ms|${SHOWN}1`]);
    await page.keyboard.press("f");
    await page.keyboard.press("4");
    await page.reload();
    await page.click("#threads-picker summary");
    await page.waitForSelector("#threads-list tr");
    assert.deepEqual(await rowsOf(page, "#table"), [`100.0%|10 ms|100.0%|10 ms|${SHOWN}2`]);
    assert.equal((await rowsOf(page, "#threads-list"))[1], `100.0%|10 ms|${SHOWN}`);
    assert.equal(await page.locator("img, b:text-is('x')").count(), 0);
});

test("the page's policy refuses any other script", async (t) => {
    const html = readFileSync(render({ samples: small }), "utf8");
    const page = await open(t, save("html", `${html}<script>document.title = "ran"</script>`));
    assert.equal(await page.title(), "Flame graph");
    assert.match(page.problems.pop(), /Content Security Policy/);
});

test("a copy with Windows line ends, or saved from the browser, still opens", async (t) => {
    const html = readFileSync(render({ samples: small }), "utf8");
    const page = await open(t, save("html", `\ufeff${html.replaceAll("\n", "\r\n")}`));
    assert.match(await frameAt(page, 0.5, 2), /^a · 75.0%/);
    const saved = save("html", await page.content());
    assert.equal(String(flamecar("convert", saved, "-o", "collapsed", "--total")), "main;a 750000000\nmain;b;c 249000000\nmain;tiny 1000000\n");
    const copy = await open(t, saved);
    copy.problems.length = 0; // The saved style attributes are refused, and then replaced.
    await copy.waitForFunction(() => document.getElementById("flames").onclick);
    assert.match(await frameAt(copy, 0.5, 2), /^a · 75.0%/);
});

test("a damaged or truncated page says so", async (t) => {
    const html = readFileSync(render({ samples: small }), "utf8");
    for (const broken of [html.replace(/(data-version="1">.{40}).{8}/, "$1AAAAAAAA"), html.slice(0, html.indexOf("data-version") + 100)]) {
        const page = await open(t, save("html", broken));
        assert.match(await page.textContent("body"), /^This page is damaged/);
    }
});

test("a stored page of version 1 opens, and so does its conversion", async (t) => {
    const stored = new URL("../unit/html-v1.html", import.meta.url).pathname;
    for (const file of [stored, save("html", flamecar("convert", stored, "-o", "html"))]) {
        const page = await open(t, file);
        assert.match(await frameAt(page, 0.1, 2), /^shop\/Cart.price · 75.0% · 30 ms/);
    }
});

test("a 3,000-frame stack scrolls and zooms to its end", async (t) => {
    const page = await open(t, save("html", flamecar("convert", save("collapsed", deepStacks(3000)), "-o", "html")));
    await page.fill("#search", "level3000");
    await page.keyboard.press("Enter");
    assert.equal(await page.textContent("#status"), "app/Deep.level3000 · 76.9% · 1,000 samples");
    const { x, y, width } = await page.locator("#cursor").boundingBox();
    await page.mouse.move(x + width - 2, y + 27);
    assert.match(await page.textContent("#status"), /^app\/Deep.level2999 /);
    await page.keyboard.press("Escape");
    await page.keyboard.press("3");
    assert.match(await frameAt(page, 0.1, 30), /^app\/Deep.level2971 /);
});

test("500,000 nodes open with every sample in place", async (t) => {
    const stacks = wideStacks(500000), lines = stacks.trim().split("\n"), count = (line) => Number(line.split(" ")[1]);
    const total = (some) => some.reduce((sum, line) => sum + count(line), 0);
    const page = await open(t, save("html", flamecar("convert", save("collapsed", stacks), "-o", "html")));
    assert.equal(await frameAt(page, 0.5, 0), `all · 100.0% · ${total(lines).toLocaleString("en")} samples`);
    await page.mouse.click(...await spot(page, 0.5, 4));
    const [name] = (await frameAt(page, 0.01, 4)).split(" · ");
    assert.ok((await frameAt(page, 0.99, 4)).startsWith(name));
    const rare = lines.at(-1).split(/[; ]/).at(-2), expected = total(lines.filter((line) => line.includes(rare)));
    await page.keyboard.press("4");
    await page.fill("#search", rare);
    assert.match((await rowsOf(page, "#table"))[0].split("|")[3], new RegExp(`^${expected.toLocaleString("en")} samples?$`));
});

test("an SVG has the width and title asked for, and zooms", async (t) => {
    const page = await open(t, render({ samples: small, format: "svg", width: 1020, title: "Checkout", summary: { partial_reason: "cut" } }));
    assert.equal(await page.textContent(".title"), "Checkout");
    assert.equal(await page.textContent(".warning"), "Partial profile: cut");
    const { all, a, b, c, tiny } = await svgFrames(page);
    assert.deepEqual([all.width, a.width, b.x, c.x, c.width, tiny.width], [1000, 750, 760, 760, 249, 1]);
    assert.ok(c.y < b.y && b.y < all.y);
    await page.mouse.click(b.x + 100, b.y + 8);
    assert.equal((await svgFrames(page)).c.width, 1000);
    await page.mouse.click(100, all.y + 8);
    assert.deepEqual((await svgFrames(page)).c, c);
});

test("an SVG says what --minwidth leaves out, and --reverse starts from the leaves", async (t) => {
    const page = await open(t, render({ samples: small, format: "svg", minwidth: 1, reverse: true }));
    const frames = await svgFrames(page);
    assert.deepEqual(Object.keys(frames).sort(), ["a", "all", "b", "c", "main"]);
    assert.ok(frames.all.y < frames.c.y && frames.c.y < frames.b.y);
    assert.match(await page.locator(".fact").last().textContent(), /^Frames under 1% are not drawn \(2 of them\)/);
});

test("awkward names stay text in an SVG", async (t) => {
    const name = `${AWKWARD}\uffff`, title = "</text><a>&";
    const page = await open(t, render({ samples: [sample([{ name, kind: "native" }], 10)], format: "svg", title, summary: { reason: title } }));
    assert.equal(await page.locator("parsererror, a, img").count(), 0);
    assert.equal(await page.textContent(".title"), title);
    assert.deepEqual(Object.keys(await svgFrames(page)), ["all", `${SHOWN}\\xef\\xbf\\xbf`]);
});

test("an SVG comparison draws vanished code", async (t) => {
    const page = await open(t, render({ before: { samples: [sample("main;old", 500)] }, samples: [sample("main;fresh", 100)], format: "svg" }));
    assert.deepEqual(await page.$$eval("#frames rect", (all) => all.map((rect) => rect.getAttribute("class"))), ["same", "same", "new", "vanished"]);
    const { old, fresh } = await svgFrames(page);
    assert.equal(old.width, fresh.width);
});
