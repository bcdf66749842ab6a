type RawJson = { rawJSON(text: string): unknown };

/** An integer past 2^53, such as an id, keeps the digits that were typed. */
function unrounded(_key: string, value: unknown, context?: { source: string }): unknown {
  const isRounded = typeof value === "number" && !Number.isSafeInteger(Math.trunc(value));
  return isRounded ? (JSON as JSON & RawJson).rawJSON(context!.source) : value;
}

/** So that an id past 2^53 is shown whole. A browser that gives no `source` rounds it. */
export function parseReply(text: string): unknown {
  if (!/[:,[-]\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(
    text,
    (key, value: unknown, context?: { source: string }) =>
      context ? unrounded(key, value, context) : value,
  );
}

export function parseJson(text: string): unknown {
  try {
    return text.trim() === "" ? undefined : JSON.parse(text, unrounded);
  } catch (error) {
    // Each browser words the rest of its message in a way of its own.
    const [, line, column] = /line (\d+) column (\d+)/.exec(String(error)) ?? [];
    const where = line ? ` at line ${line}, column ${column}` : "";
    throw new Error(`This is not JSON${where}. Names and text need double quotes: {"size": "L"}`);
  }
}
