// The page that `flamecar serve` offers.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { FLAMECAR, startChromium } from "./chromium.js";

const browser = await startChromium();
const folder = mkdtempSync(join(tmpdir(), "flamecar-test-"));

after(async () => {
    await browser.close();
    rmSync(folder, { recursive: true });
});

async function visit(t, options, httpCredentials) {
    const own = mkdtempSync(join(folder, ".service-"));
    const serve = spawn(FLAMECAR, ["serve", "--listen", "0", "--control-dir", own, "--data-dir", own, ...options], { env: {} });
    const context = await browser.newContext({ httpCredentials }), problems = [];
    context.on("weberror", (error) => problems.push(error.error().stack));
    context.on("dialog", (dialog) => problems.push(dialog.message()) && dialog.dismiss());
    t.after(async () => {
        await context.close();
        serve.kill();
        await once(serve, "exit");
        assert.deepEqual(problems, []);
    });
    const page = await context.newPage();
    for await (const line of createInterface(serve.stderr)) {
        const url = /listening on (\S+)/.exec(line)?.[1];
        if (url) return page.goto(url).then(() => page);
    }
    assert.fail("serve ended");
}

async function follow(page, selector) {
    const [opened] = await Promise.all([page.context().waitForEvent("page"), page.click(selector)]);
    await opened.waitForSelector("canvas:visible");
    return opened;
}

test("captures are taken, listed, opened and compared, behind a token", async (t) => {
    const jvm = spawn("/usr/lib/jvm/default-java/bin/java", ["-Xmx64m", "-cp", join(dirname(FLAMECAR), "workloads"), "Spin"]);
    t.after(() => jvm.kill("SIGKILL"));
    const password = "0123456789abcdef", token = join(folder, ".token");
    writeFileSync(token, password);
    const page = await visit(t, ["--token-file", token, "--label", "run=1", String(jvm.pid)], { username: "me", password });

    await page.fill("#time", "soon");
    await page.click("text=Record");
    await page.waitForSelector("#note:has-text('is not a time')");
    await page.fill("#time", "1s");
    await page.click("button:text('Record')");
    assert.match(await (await follow(page, "text=Open the flame graph")).innerText("#identity"), /Spin/);
    await page.fill("#time", "1h");
    await page.click("text=Look back");
    await page.waitForSelector("#note:has-text('covers only')");

    await page.check("#captures tr:nth-child(2) input");
    assert.ok(await page.isDisabled("#compare"));
    await page.check("#captures tr:nth-child(1) input");
    assert.match(await page.innerText("#captures"), /on-demand \(partial\).*run=1/);
    if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
    assert.match((await follow(page, "#compare")).url(), /api\/diff\?before=.*&after=/);
});

test("a folder's file names stay text", async (t) => {
    const name = "<img src=x onerror=alert(1)> & #1.collapsed";
    writeFileSync(join(folder, name), "main;work 3\n");
    const page = await visit(t, ["--folder", folder]);
    await follow(page, "#captures a >> nth=0");
    assert.ok((await page.innerText("#captures")).includes(name));
    assert.ok(await page.isHidden("#take"));
});
