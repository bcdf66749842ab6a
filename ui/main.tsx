/// <reference lib="dom" />
/// <reference lib="dom.iterable" />

import { type JSX, render } from "preact";
import { keyOfLink, linkToken } from "./api/client.ts";
import { followDaemon } from "./api/live.ts";
import { LinkPage } from "./inbox/link_page.tsx";
import { App } from "./shell/app.tsx";
import { href, pageLocation, replace } from "./shell/router.ts";
import { listenForShortcuts } from "./shell/shortcuts.ts";
import { changeKey, followOtherTabs } from "./shell/sign_in.tsx";
import { applyTheme } from "./shell/theme.ts";

function Page(): JSX.Element {
  return linkToken.value === undefined ? <App /> : <LinkPage key={linkToken.value} />;
}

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
  () => render(<Page />, document.getElementById("app")!),
);
