// A model's family is its name without the version: `claude-sonnet-5-6` is a `claude sonnet`.

/** Words that say how a version was released, and not which model it is. */
const RELEASE_WORDS = ["latest", "preview"];

/** The one of `names` that has the model's family and the highest version. The first wins a tie. */
export function newestOfFamily(model: string, names: string[]): string | undefined {
  const { family, version } = partsOf(model);
  if (version.length === 0) return undefined;
  return names.map((name) => ({ name, ...partsOf(name) }))
    .filter((other) => other.family === family)
    .toSorted((a, b) => b.version.localeCompare(a.version, "en", { numeric: true }))[0]?.name;
}

function partsOf(model: string): { family: string; version: string } {
  const words = model.split(/[-.]/).filter((word) => !RELEASE_WORDS.includes(word));
  return {
    family: words.filter((word) => !/^\d+$/.test(word)).join(" "),
    // A longer number is a date.
    version: words.filter((word) => /^\d{1,2}$/.test(word)).join("."),
  };
}
