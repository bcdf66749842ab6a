import { Buffer } from "node:buffer";
import { expect } from "expect";
import { claudeEnv } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { PNG } from "../support/forms.ts";
import { startMockModel } from "../support/mock_model.ts";
import { browserTests, flow } from "./stories.ts";

const test = browserTests();

/** Shows whatever files lie in `shown/`, asks what the run's input says, and ends with the answer. */
const asking = (attributes = "") =>
  flow("ask", {
    "START.sh": `cp shown/* "$RAYMOND_TASK_FOLDER"; cat "$RAY_INPUT_FILE" > "$RAY_OUTPUT"
      echo '<ask next="DONE" ${attributes}></ask>'`,
    "DONE.sh": `cat "$RAY_INPUT_FILE" > "$RAY_OUTPUT"; echo '<result></result>'`,
  });

const answerBox = (page) => page.getByLabel("Your answer");

test("an ask arrives in the inbox, and its answer outlasts a reload and a restart", async (serve) => {
  const { project, daemon, page } = await serve(asking());
  await page.visit("/inbox");
  await page.sees("Nothing needs you");

  const run = await daemon.start("ask", { input: "Ship **today**?" });
  await page.sees("today", ".prose strong");
  await page.waitForFunction(() => document.title === "(1) Inbox · Rayline");
  await answerBox(page).fill("Yes, after");
  await page.reload();
  await page.sees("Live");
  expect(await answerBox(page).inputValue()).toBe("Yes, after");

  await daemon.process.kill("SIGKILL");
  await page.sees("The daemon is not answering");
  expect(await page.getByRole("button", { name: "Send" }).isDisabled()).toBe(true);
  await answerBox(page).fill("Yes, after lunch");
  await project.serve(["--root", "."], { port: daemon.port });
  await page.sees("Live");
  await answerBox(page).press("Control+Enter");

  await page.sees("Your answer was sent");
  expect((await run.ended()).result).toBe("Yes, after lunch");
});

test("an ask that is answered elsewhere says so, and keeps the draft", async (serve) => {
  const { daemon, page } = await serve(asking());
  const run = await daemon.start("ask", { input: "Which region?" });
  await page.visit(`/runs/${run.id}`);
  await answerBox(page).fill("The northern one, because");

  await (await run.nextAsk()).answer("south");

  await page.sees(/already answered.*south/);
  await page.sees("The northern one, because", "pre");
});

test("on a phone, a refused upload is explained beside its slot, and then mended", async (serve) => {
  const { daemon, page } = await serve(asking('upload_slots="photo.png:image/png,notes.txt"'), {
    args: ["--max-file-size", "1024"],
    tab: { viewport: { width: 360, height: 740 }, hasTouch: true },
  });
  const run = await daemon.start("ask", { input: "Send the photo" });
  await page.visit("/inbox");
  await page.follow("Send the photo");
  const field = (name) => `.field:has(> label:text-is("${name}"))`;
  const choose = (slot, buffer) =>
    page.locator(`${field(slot)} input`).setInputFiles({
      name: "mine",
      mimeType: "image/png",
      buffer,
    });
  await page.sees("image/png · up to 1 KiB");

  await choose("photo.png", Buffer.alloc(2000));
  await page.sees("over the limit of 1 KiB", field("photo.png"));
  await choose("photo.png", Buffer.from("only words"));
  await page.push("Send");
  await page.sees("required", field("notes.txt"));
  await choose("notes.txt", Buffer.from("a note"));
  await page.push("Send");
  await page.sees("must be image/png", field("photo.png"));
  await choose("photo.png", PNG);
  await page.push("Send");

  await page.sees("Your answer was sent");
  const [{ uploaded_files: files }] = (await daemon.get(`${run.path}/resolved-inputs`)).body;
  expect(files.map(({ name, size }) => [name, size]).sort())
    .toEqual([["notes.txt", 6], ["photo.png", PNG.length]]);
});

test("a key is typed once, stays out of every URL, and opens previews and uploads", async (serve) => {
  const key = "a-key-for-this-test";
  const { daemon, page, steps } = await serve({
    ...asking('display_files="chart.png,fix.patch,report.pdf" upload_bucket="true"'),
    "shown/chart.png": PNG,
    "shown/fix.patch": "@@ -1 +1 @@\n-old\n+new\n",
    "shown/report.pdf": "%PDF-1.4\n",
  }, { args: ["--admin-key", key], headers: { authorization: `Bearer ${key}` }, showsPdf: true });
  await steps.post("/definitions?project=shop", { id: "restock", body: { steps: [] } });
  await page.visit("/inbox");
  await page.getByLabel("API key").fill("a guess");
  await page.push("Sign in");
  await page.sees("does not know that key");
  await page.getByLabel("API key").fill(key);
  await page.push("Sign in");
  await page.sees("Nothing needs you");
  await page.reload();

  const run = await daemon.start("ask", { input: "Look these over" });
  await page.sees("+new", ".added");
  await page.waitForFunction(() =>
    document.querySelector("img[alt='chart.png']")?.naturalWidth === 1
  );
  await page.locator("iframe[src^='blob:']").waitFor();
  const dataTransfer = await page.evaluateHandle(() => {
    const dragged = new DataTransfer();
    for (const name of ["a.txt", "b.txt"]) dragged.items.add(new File(["text"], name));
    return dragged;
  });
  await page.locator(".drop").dispatchEvent("drop", { dataTransfer });
  await page.push("Remove a.txt");
  await page.push("Send");
  await page.sees("Your answer was sent");
  const [resolved] = (await daemon.get(`${run.path}/resolved-inputs`)).body;
  expect(resolved.uploaded_files).toMatchObject([{ name: "b.txt" }]);

  await page.follow("Workflows");
  await page.getByLabel("Project").selectOption("shop");
  await page.sees("restock");
  await page.push("Settings and keys");
  await page.push("Sign out");
  await page.sees("Sign in to Rayline");
  expect(page.requested.filter((url) => url.includes(key))).toEqual([]);
});

test("markup, script links, images and terminal escapes in an ask are only text", async (serve) => {
  const { daemon, page } = await serve({
    ...asking('display_files="page.html:&lt;b&gt;.html"'),
    "shown/page.html": "<html><script>alert('file')</script>",
  });
  const picture = `${daemon.url}/picture.png`;
  await daemon.start("ask", {
    input: `<img src="${picture}" onerror="alert(1)">\n\n[click](javascript:alert(2)) ` +
      `![chart](${picture}) \x1b[31mred\x1b[0m \x1b]0;title\x07end`,
  });
  await page.visit("/inbox");
  await page.sees("alert('file')", "pre");

  const prose = page.locator(".prose");
  expect(await prose.textContent())
    .toBe(
      `<img src="${picture}" onerror="alert(1)">[click](javascript:alert(2)) ![chart](${picture}) red end`,
    );
  expect(await prose.locator("a").evaluateAll((links) => links.map(({ href }) => href))).toEqual([
    picture,
  ]);
  expect(page.requested).not.toContain(picture);
  const { headers } = await daemon.get("/");
  expect(headers.get("content-security-policy")).toMatch(
    /^default-src 'none';.* frame-ancestors 'none'/,
  );
});

test("a permission is denied from the inbox, and a message is told from the transcript", async (serve) => {
  const last = Promise.withResolvers();
  const replies = [{ tool: "Bash", input: { command: "bash -c 'echo <b>hi</b>'" } }, last.promise];
  await using model = startMockModel(() => replies.shift() ?? "<result>done</result>");
  using home = createFolder();
  const files = flow("work", { "START.md": "---\npermissions: ask\n---\nWork" });
  const { daemon, page } = await serve(files, { env: await claudeEnv(model, home.dir) });
  const run = await daemon.start("work");
  await page.visit("/inbox");
  await page.sees("bash -c 'echo <b>hi</b>'");
  await page.getByRole("button", { name: "deny" }).click();
  await model.request(1);

  await page.visit(`/runs/${run.id}?tab=transcript`);
  await page.getByLabel("Tell the agent").fill("not *that* file");
  await page.getByRole("button", { name: "Send" }).click();
  await page.sees("Has not arrived", ".told");
  expect(await page.getByLabel("Tell the agent").inputValue()).toBe("");
  last.resolve("<result>early</result>");

  expect((await run.ended()).result).toBe("done");
  await page.getByText(/^Arrived/).waitFor();
  expect(await page.locator(".told .verbatim").allTextContents()).toEqual(["not *that* file"]);
});
