import * as z from "zod";

export const Amount = z.coerce.number("must be a number").optional();

export const Cursor = z.string().transform((text) => {
  const [, key, id] = /^([\d.e+-]{1,30})_(\d{1,15})$/.exec(text) ?? [];
  return { key: Number(key), id: Number(id) };
}).refine(({ key }) => Number.isFinite(key), "is not one that a page gave");
