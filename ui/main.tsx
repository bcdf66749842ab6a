/// <reference lib="dom" />
/// <reference lib="dom.iterable" />

import { render } from "preact";
import { signInByLink } from "./api/client.ts";
import { followDaemon } from "./api/live.ts";
import { App } from "./shell/app.tsx";
import { href, place, replace } from "./shell/router.ts";
import { listenForShortcuts } from "./shell/shortcuts.ts";
import { applyTheme } from "./shell/theme.ts";

applyTheme();
followDaemon();
place.subscribe(({ segments: [screen, code] }) => {
  if (screen !== "sign-in" || !code) return;
  replace(href([]));
  signInByLink(code);
});
listenForShortcuts();
document.addEventListener(
  "DOMContentLoaded",
  () => render(<App />, document.getElementById("app")!),
);
