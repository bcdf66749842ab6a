/** What a run's launch adds to its steps' environment. */
export interface LaunchEnvironment {
  /** With each `${NAME}` as written, so that the store holds none of the daemon's secrets. */
  manifestEnvironment?: Record<string, string>;
  environment?: Record<string, string>;
}

/** Those variables, with a manifest's `${NAME}` read from `inherited`. */
export function launchVariables(
  { manifestEnvironment = {}, environment }: LaunchEnvironment,
  inherited: Record<string, string>,
): Record<string, string> {
  const expand = (value: string) =>
    value.replace(
      /\$\{(\w+)\}/g,
      (_, name: string) => Object.hasOwn(inherited, name) ? inherited[name]! : "",
    );
  const expanded = Object.entries(manifestEnvironment).map((
    [name, value],
  ) => [name, expand(value)]);
  return { ...Object.fromEntries(expanded), ...environment };
}

/** Our environment as steps inherit it: without our keys, or the variables of a run that started us. */
export function inheritedEnvironment(env: Record<string, string>): Record<string, string> {
  const withheld =
    /^(CLAUDECODE|RAY_(\w+_)?KEY|RAY_(DATABASE_URL|NOTIFY_\w+|WEBHOOK_\w+|INPUT_FILE|OUTPUT|ANSWERED_BY|RUN_INPUT|BRANCH|BASE|REPOSITORY)|RAYMOND_(INPUT|ASK_ID))$/;
  return Object.fromEntries(Object.entries(env).filter(([name]) => !withheld.test(name)));
}
