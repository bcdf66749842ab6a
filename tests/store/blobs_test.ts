import { expect } from "expect";
import { Buffer } from "node:buffer";
import { randomBytes } from "node:crypto";
import { blobsOf } from "../../core/engine/blobs.ts";
import { BlobWriter, readBlobs } from "../../core/worker/blobs.ts";
import { endedStepRun, rowsOf } from "../records/support.ts";
import { createStepsWorld } from "../support/steps.ts";

Deno.test("a project stores a blob once, shows it only to the runs that wrote it, and drops it with the last", async () => {
  await using world = await createStepsWorld();
  const { store } = world.daemon.runtime.engine;
  const data = randomBytes(600_000);
  const newRun = async (project) => {
    const { id } = await endedStepRun(world, { project });
    return { id, blobs: blobsOf(store, id, store.transact) };
  };
  const write = async ({ blobs }) => {
    const writer = new BlobWriter(blobs);
    const hashes = await writer.addStream([data.subarray(0, 7), data.subarray(7)]);
    await writer.flush();
    return hashes;
  };
  const read = async ({ blobs }) => Buffer.concat(await Array.fromAsync(readBlobs(blobs, hashes)));
  const stored = () => rowsOf(world.pool.storeFile, "SELECT 1 FROM blobs").length;
  const [first, second, foreign] = [await newRun("a"), await newRun("a"), await newRun("b")];

  const hashes = await write(first);
  await expect(read(second)).rejects.toThrow("has no blob");
  await write(second);
  expect(stored()).toBe(3);
  await write(foreign);
  expect(stored()).toBe(6);

  const remove = ({ id }) => store.commitDeletion(() => store.upkeep.deleteRowsOfRun(id, 300_000));
  expect([remove(first).isGone, remove(first).isGone]).toEqual([false, true]);
  expect((await read(second)).equals(data)).toBe(true);
  while (!remove(second).isGone);
  expect(stored()).toBe(3);
});
