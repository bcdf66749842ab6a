// The answer to HEAD is made as for GET, and its body is then dropped unread.

import { expect } from "expect";
import { fileResponse } from "../../server/http/file_response.ts";
import { NOBODY } from "../../server/http/access/keys.ts";
import { Streams } from "../../server/http/streams.ts";
import { fakeClock } from "../support/fake_clock.ts";
import { createFolder } from "../support/folder.ts";

Deno.test("a HEAD of a download gives its size, and leaves no file open", async () => {
  using folder = createFolder({ note: "hello" });
  const file = await Deno.open(folder.path("note"));
  const request = new Request("http://localhost/", { method: "HEAD" });
  const { headers } = await fileResponse(request, file, { name: "n", contentType: "text/plain" });
  expect(headers.get("content-length")).toBe("5");
  expect(() => file.statSync()).toThrow(Deno.errors.BadResource);
});

Deno.test("a stream is kept alive only once it is read", async () => {
  const clock = fakeClock();
  const reader = new Streams(clock).open(NOBODY, async function* () {}, { hearsNotices: true }).body
    .getReader();
  await new Promise(setImmediate);
  expect(clock.hasAlarms()).toBe(false);
  expect(new TextDecoder().decode((await reader.read()).value)).toBe(": connected\n\n");
  expect(clock.hasAlarms()).toBe(true);
});
