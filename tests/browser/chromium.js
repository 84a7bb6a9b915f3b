// Starts the Chromium that is on PATH.
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

export const FLAMECAR = process.env.FLAMECAR ?? new URL("../../build/flamecar", import.meta.url).pathname;

export function startChromium() {
    return chromium.launch({ executablePath: execFileSync("sh", ["-c", "command -v chromium"]).toString().trim() });
}
