import { expect } from "expect";
import { KiB, MiB } from "../../core/base/limits.ts";
import { browserTests, flow } from "../browser/stories.ts";
import { task } from "../support/steps.ts";
import { times, TRIES_ALL } from "./capped.ts";

const MARKED = flow("marked", {
  "START.sh":
    `echo "<ask next='START'>$(yes '**b**' | head -n "\${RAYMOND_INPUT:-1}" | xargs)</ask>"`,
});

const test = TRIES_ALL ? browserTests() : Deno.test.ignore;

test(
  "what is too large for the page is offered as a download, or not drawn (slow)",
  async (serve) => {
    const { daemon, page, steps } = await serve({
      ...MARKED,
      ...flow("shows", {
        "START.sh": `cd "$RAYMOND_TASK_FOLDER"; seq 100000 > long.txt
      { printf '\\xff\\xd8\\xff\\xe0'; head -c ${25 * MiB} /dev/zero; } > huge.jpg
      echo '<ask next="START" display_files="long.txt,huge.jpg">Look</ask>'`,
      }),
    });

    const run = await daemon.start("shows");
    await page.visit(`/inbox/${run.id}/${(await run.nextAsk()).ask_id}`);
    await page.sees("The download has it all");
    await page.sees("huge.jpg");
    expect((await page.locator("pre").innerText()).length).toBeLessThanOrEqual(64 * KiB);
    expect(page.requested.filter((url) => url.includes("huge.jpg"))).toEqual([]);

    const marked = await daemon.start("marked");
    for (const marks of [...Array(20).fill("1"), "376"]) {
      await (await marked.nextAsk()).answer(marks);
    }
    await page.visit(`/inbox/${marked.id}/${(await marked.nextAsk()).ask_id}`);
    await page.sees("21 earlier rounds, the last 20 shown");
    expect(await page.locator(".round").count()).toBe(20);
    await page.sees("**b** **b**");

    await steps.define("long", times(601, (at) => task(`t${at}`)));
    await page.visit("/workflows/long");
    await page.sees("too many to draw");
  },
);
