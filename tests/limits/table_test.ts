import { expect } from "expect";
import { inRepository } from "../support/ray.ts";
import { CAPS, step } from "./capped.ts";
import { TESTS_OF_LIMITS } from "./tests_of_limits.ts";

const read = (path) => Deno.readTextFileSync(inRepository(path));
const FILES = Object.entries(TESTS_OF_LIMITS);

Deno.test("each row of docs/limits.md has a test", () => {
  const rows = [...read("docs/limits.md").matchAll(/^\| (.*?) +\|/gm)]
    .map(([, what]) => what.replace(/\[(.*?)\]\(.*?\)/g, "$1"))
    .filter((what) => !/^(What|-+)$/.test(what));
  expect(FILES.flatMap(([, tests]) => Object.keys(tests)).sort()).toEqual(rows.sort());
  const gone = FILES.flatMap(([file, tests]) =>
    Object.values(tests).filter((words) => !read(`tests/${file}`).includes(words))
  );
  expect(gone).toEqual([]);
});

Deno.test("the limits that are tested beside their subject hold under the caps too", async (t) => {
  for (const [file, tests] of FILES) {
    // Chromium reserves more than the cap on data allows.
    if (/createCappedProject|browserTests/.test(read(`tests/${file}`))) continue;
    await step(t, `${file} (slow)`, async () => {
      const names = [...new Set(Object.values(tests))];
      const filter = `/^(${names.join("|")})/`;
      const deno = [Deno.execPath(), "test", "-A", "--no-check", "--filter", filter];
      const { success, stdout, stderr } = await new Deno.Command("sh", {
        args: ["-c", `${CAPS} && exec "$@"`, "sh", ...deno, `tests/${file}`],
        cwd: inRepository(""),
        env: { NO_COLOR: "1" },
      }).output();
      const report = new TextDecoder().decode(stdout);
      if (!success) throw new Error(report + new TextDecoder().decode(stderr));
      expect(Number(/(\d+) passed/.exec(report)[1])).toBeGreaterThanOrEqual(names.length);
    });
  }
});
