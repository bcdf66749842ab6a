/// <reference lib="dom" />
/// <reference lib="dom.iterable" />

import { render } from "preact";
import { keyOfLink } from "./api/client.ts";
import { followDaemon } from "./api/live.ts";
import { App } from "./shell/app.tsx";
import { href, pageLocation, replace } from "./shell/router.ts";
import { listenForShortcuts } from "./shell/shortcuts.ts";
import { changeKey, followOtherTabs } from "./shell/sign_in.tsx";
import { applyTheme } from "./shell/theme.ts";

applyTheme();
followDaemon();
followOtherTabs();
pageLocation.subscribe(({ segments: [screen, code] }) => {
  if (screen !== "sign-in" || !code) return;
  replace(href([]));
  keyOfLink(code).then((key) => key && changeKey(key));
});
listenForShortcuts();
document.addEventListener(
  "DOMContentLoaded",
  () => render(<App />, document.getElementById("app")!),
);
