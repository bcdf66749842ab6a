import { expect } from "expect";
import * as fc from "fast-check";
import { parseDuration, parseInstant } from "../../core/base/duration.ts";
import { holds, textOf } from "./support.ts";

const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const LONGEST_MS = 3650 * UNIT_MS.d;

Deno.test("a duration is the sum of its parts, if that is above 0 and within ten years", () => {
  const part = fc.tuple(fc.nat(4000), fc.constantFrom(...Object.keys(UNIT_MS)));
  holds(fc.array(part, { maxLength: 6 }), (parts) => {
    const sumMs = parts.reduce((sum, [count, unit]) => sum + count * UNIT_MS[unit], 0);
    expect(parseDuration(parts.flat().join("")))
      .toBe(sumMs > 0 && sumMs <= LONGEST_MS ? sumMs : undefined);
  });
});

Deno.test("a fraction counts as its share of the unit", () =>
  holds(
    fc.integer({ min: 1, max: 999_999 }),
    fc.constantFrom("s", "m", "h", "d"),
    (thousandths, unit) => {
      expect(parseDuration(`${thousandths / 1000}${unit}`)).toBe(
        thousandths * UNIT_MS[unit] / 1000,
      );
    },
  ));

Deno.test("any text is a whole number of milliseconds that a timer can take, or is refused", () =>
  holds(textOf("1", "0", ".", "1s", ".5m", "2ms", "d", "-", "e", " "), (text) => {
    const durationMs = parseDuration(text);
    if (!/^((\d+\.?\d*|\.\d+)(ms|s|m|d))+$/.test(text)) expect(durationMs).toBeUndefined();
    if (durationMs === undefined) return;
    expect(durationMs).toBe(Math.min(Math.max(Math.round(durationMs), 1), LONGEST_MS));
  }));

Deno.test("an instant is the same in every zone and letter case, and needs its zone", () => {
  const instantMs = fc.integer({ min: 0, max: Date.UTC(2200, 0) });
  holds(instantMs, fc.integer({ min: -12, max: 14 }), (atMs, hours) => {
    const local = new Date(atMs + hours * UNIT_MS.h).toISOString().slice(0, -1);
    const zone = `${hours < 0 ? "-" : "+"}${String(Math.abs(hours)).padStart(2, "0")}:00`;
    expect(parseInstant(local + zone)).toBe(atMs);
    expect(parseInstant(new Date(atMs).toISOString().toLowerCase())).toBe(atMs);
    expect(parseInstant(local)).toBeUndefined();
  });
});
