import { hasEnded, type Row, referenceTo } from '../state/row.ts';
import { tie } from '../state/transitions.ts';
import type { Access } from '../store/access.ts';
import type { StoreClient } from '../store/client.ts';
import { type List, walk } from '../store/lists.ts';
import { project } from '../store/read-budget.ts';
import { updateRow } from '../store/writes.ts';

/** With `orRetry`, a dependant that could be retried needs its dependencies too. */
function needsDependencies(row: Row | undefined, orRetry: boolean): row is Row {
  return !!row && (!hasEnded(row.state) || (orRetry && row.state !== 'finished'));
}

/** The reference to a dependant that still needs this operation's record. */
export async function keeperOf(access: Access, { ties }: Row, orRetry = false): Promise<string | undefined> {
  let keeper: string | undefined;
  // The last is likely to end last, and the row is looked at again only then.
  for await (const references of walk(access, ties?.dependants)) {
    const needs = await project(access.follow(references), (row) => needsDependencies(row, orRetry));
    keeper = references[needs.lastIndexOf(true)] ?? keeper;
  }
  return keeper;
}

/** Takes the awaited ones among expired rows out of pruning's way. Resolves to the others. */
export async function spareAwaited(client: StoreClient, expired: readonly Row[]): Promise<Row[]> {
  const keepers = await Promise.all(
    expired.map((row) => (row.ties?.dependants ? keeperOf(client, row, true) : undefined)),
  );
  const spared = new Map<string, Row[]>();
  for (const [index, keeper] of keepers.entries()) {
    const row = expired[index] as Row;
    if (keeper) spared.get(keeper)?.push(row) ?? spared.set(keeper, [row]);
  }
  // The keeper is written with them, so it cannot end without knowing that it has some to let go of.
  const spare = (keeper: Row): Promise<boolean> =>
    client.commit([
      updateRow(keeper, tie(keeper, { spares: true })),
      ...(spared.get(referenceTo(keeper)) ?? []).map((row) => updateRow(row, tie(row, { spared: true }))),
    ]);
  for await (const { rows } of client.follow([...spared.keys()]))
    await Promise.all(rows.filter((keeper) => needsDependencies(keeper, true)).map(spare));
  return expired.filter((_, index) => !keepers[index]);
}

/** Pruning then meets them again, and spares those that another dependant awaits. */
export async function stopSparing(client: StoreClient, dependencies: List<string> | undefined): Promise<void> {
  const release = (row: Row): Row | undefined => (row.ties?.spared ? tie(row, { spared: undefined }) : undefined);
  for await (const references of walk(client, dependencies)) {
    for await (const { rows } of client.follow(references))
      await Promise.all(rows.map((row) => row && client.amend(row, release)));
  }
}
