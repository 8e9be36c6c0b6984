import { hasEnded, type Row } from '../state/row.ts';
import { tie } from '../state/transitions.ts';
import type { Access } from '../store/access.ts';
import type { StoreClient } from '../store/client.ts';
import { type List, walk } from '../store/lists.ts';
import { updateRow } from '../store/writes.ts';

/** A dependant that still needs this operation's record. With `orRetry`, so does one that could be retried. */
export async function keeperOf(access: Access, { ties }: Row, orRetry = false): Promise<Row | undefined> {
  const keeps = (row: Row | undefined): boolean =>
    !!row && (!hasEnded(row.state) || (orRetry && row.state !== 'finished'));
  let keeper: Row | undefined;
  // The last is likely to end last, and the row is looked at again only then.
  for await (const references of walk(access, ties?.dependants))
    keeper = (await access.follow(references)).findLast(keeps) ?? keeper;
  return keeper;
}

/** Takes the awaited ones among expired rows out of pruning's way. Resolves to the others. */
export async function spareAwaited(client: StoreClient, expired: readonly Row[]): Promise<Row[]> {
  const keepers = await Promise.all(
    expired.map((row) => (row.ties?.dependants ? keeperOf(client, row, true) : undefined)),
  );
  const spared = new Map<string, [keeper: Row, ...rows: Row[]]>();
  for (const [index, keeper] of keepers.entries()) {
    const row = expired[index] as Row;
    if (keeper) spared.get(keeper.id)?.push(row) ?? spared.set(keeper.id, [keeper, row]);
  }
  // The keeper is written with them, so it cannot end without knowing that it has some to let go of.
  await Promise.all(
    [...spared.values()].map(([keeper, ...rows]) =>
      client.commit([
        updateRow(keeper, tie(keeper, { spares: true })),
        ...rows.map((row) => updateRow(row, tie(row, { spared: true }))),
      ]),
    ),
  );
  return expired.filter((_, index) => !keepers[index]);
}

/** Pruning then meets them again, and spares those that another dependant awaits. */
export async function stopSparing(client: StoreClient, dependencies: List<string> | undefined): Promise<void> {
  const release = (row: Row): Row | undefined => (row.ties?.spared ? tie(row, { spared: undefined }) : undefined);
  for await (const references of walk(client, dependencies)) {
    await Promise.all((await client.follow(references)).map((row) => row && client.amend(row, release)));
  }
}
