import { hasEnded, idIn, type Row, referenceTo } from '../state/row.ts';
import { tie } from '../state/transitions.ts';
import type { Access } from '../store/access.ts';
import type { StoreClient } from '../store/client.ts';
import { type List, walk } from '../store/lists.ts';
import { updateRow } from '../store/writes.ts';

/** A dependant that has not ended, and so may still read this operation's record. */
export async function keeperOf(access: Access, { ties }: Row): Promise<Row | undefined> {
  let keeper: Row | undefined;
  for await (const references of walk(access, ties?.dependants)) {
    const rows = await access.read(references.map(idIn));
    // The last is likely to end last, and the row is looked at again only then.
    keeper =
      rows.findLast((row, index) => row && !hasEnded(row.state) && referenceTo(row) === references[index]) ?? keeper;
  }
  return keeper;
}

/** Takes the awaited ones among expired rows out of pruning's way. Resolves to the others. */
export async function spareAwaited(client: StoreClient, expired: readonly Row[]): Promise<Row[]> {
  const keepers = await Promise.all(expired.map((row) => (row.ties?.dependants ? keeperOf(client, row) : undefined)));
  const spared = new Map<string, [keeper: Row, ...rows: Row[]]>();
  for (const [index, keeper] of keepers.entries()) {
    if (keeper) spared.set(keeper.id, [...(spared.get(keeper.id) ?? [keeper]), expired[index] as Row]);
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
  for await (const ids of walk(client, dependencies)) {
    await Promise.all((await client.read(ids)).map((row) => row && client.amend(row, release)));
  }
}
