// Which of ray's own variables a confined step inherits. Other people's text steers such a step, so
// it gets only what is listed, where an unconfined one gets all but ray's keys. `*` is any text.

import { matchesGlob } from "../../base/glob.ts";

/** Who and where the step is, and where its tools are. */
const FOR_EVERY_STEP = [
  ...["HOME", "USER", "LOGNAME", "SHELL", "TERM", "NO_COLOR", "CI", "TZ", "LANG", "LANGUAGE"],
  ...["LC_*", "XDG_*"],
  ...["*PATH", "*_HOME", "GOROOT", "VIRTUAL_ENV", "GIT_AUTHOR_*", "GIT_COMMITTER_*"],
];

const FOR_THE_NETWORK = [
  ...["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"].flatMap((name) => [
    name,
    name.toLowerCase(),
  ]),
  ...["SSL_CERT_*", "*_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "NODE_USE_ENV_PROXY"],
];

/** For an agent CLI that works with many companies' models. A cloud's keys open more, so none is here. */
export const MODEL_PROVIDER_VARIABLES = [
  ...["ANTHROPIC", "OPENAI", "AZURE_OPENAI", "GEMINI", "GOOGLE_GENERATIVE_AI", "OPENROUTER"],
  ...["AI_GATEWAY", "CEREBRAS", "DEEPSEEK", "FIREWORKS", "GROQ", "KIMI", "MINIMAX", "MISTRAL"],
  ...["MOONSHOT", "OPENCODE", "QWEN", "TOGETHER", "XAI", "ZAI"],
].map((provider) => `${provider}_*`);

/** The names in `env` that the step must not get. `needed` are its backend's and the operator's. */
export function withheldVariables(
  env: Record<string, string>,
  needed: string[],
  hasNetwork: boolean,
): Record<string, undefined> {
  const passed = [...FOR_EVERY_STEP, ...hasNetwork ? FOR_THE_NETWORK : [], ...needed];
  const withheld = Object.keys(env).filter((name) =>
    !passed.some((glob) => matchesGlob(name, glob))
  );
  return Object.fromEntries(withheld.map((name) => [name, undefined]));
}
