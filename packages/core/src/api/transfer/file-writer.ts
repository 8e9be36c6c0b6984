import { type FileHandle, open, rename, rm, stat } from 'node:fs/promises';
import { OperantError } from '../../base/errors.ts';
import { fault } from '../../ports/drivers/faults.ts';
import { Checksum, FILE_START, type Line } from './lines.ts';

const OWNER_ONLY = 0o600;

/** The file gets its name only once it is whole and on the disk, so a failed export leaves an earlier one as it was. */
export async function writeExport(
  path: string,
  operations: number,
  parts: AsyncIterable<readonly Line[]>,
): Promise<void> {
  const partial = `${path}.partial`;
  const onDisk = <T>(call: Promise<T>): Promise<T> =>
    call.catch((error: unknown) => {
      throw error instanceof OperantError ? error : fault('INVALID_FILE', `Cannot write ${path}`, error);
    });
  await onDisk(checkReplaceable(path, operations));
  // A file that is left over may have other permissions, or be a link.
  await onDisk(rm(partial, { force: true }));
  const file = await onDisk(open(partial, 'wx', OWNER_ONLY));
  try {
    const checksum = new Checksum();
    for await (const lines of parts)
      await onDisk(file.appendFile(lines.map((line) => `${checksum.seal(line)}\n`).join('')));
    await onDisk(file.sync());
    await onDisk(file.close());
    await onDisk(rename(partial, path));
  } catch (error) {
    await file.close();
    await rm(partial, { force: true });
    throw error;
  }
}

/** A slip, such as `operant export operant.db` or a misspelt store, must not destroy a file. */
async function checkReplaceable(path: string, operations: number): Promise<void> {
  const found = await stat(path).catch(() => undefined);
  if (!found || (found.isFile() && found.size === 0)) return;
  const start = found.isFile() ? await startOf(await open(path)) : '';
  if (!start.startsWith(FILE_START))
    throw new OperantError(
      'INVALID_FILE',
      `${path} exists and is not an export, so it was not replaced. Choose another name.`,
    );
  if (operations === 0 && !start.includes('"operations":0,'))
    throw new OperantError(
      'INVALID_FILE',
      `${path} is an export with operations, and this store has none, so it was not replaced. Check the store and the namespace, or choose another name.`,
    );
}

/** Enough for the header. */
async function startOf(file: FileHandle): Promise<string> {
  const { buffer } = await file.read(Buffer.alloc(200)).finally(() => file.close());
  return buffer.toString();
}
