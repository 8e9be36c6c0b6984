/** A dependant reads the records of its dependencies, so they are kept past their time for as long as it may run. */

import { groupBy } from 'es-toolkit';
import { allOf } from '../../base/async/eventual.ts';
import { defined } from '../../base/errors.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { readList } from '../../commit/paged-list.ts';
import type { Decide } from '../../commit/row-update.ts';
import type { PagedList } from '../../model/feature-state.ts';
import { hasEnded, type Row, referenceTo } from '../../model/row.ts';
import { withFeatureState } from '../../model/transitions.ts';
import type { StoreAccess } from '../../ports/store-access.ts';
import { updateRow } from '../../ports/writes.ts';
import { type DependencyState, dependencyStateOf } from './state.ts';

/** With `countRetries`, a failed or canceled dependant still needs its dependencies, because someone may retry it. */
function needsDependencies(dependant: Row | undefined, countRetries: boolean): dependant is Row {
  return !!dependant && (!hasEnded(dependant.state) || (countRetries && dependant.state !== 'finished'));
}

/** A parent that has started afresh has forgotten the children that it had before. */
function isFromEarlierTurn({ features }: Row, parent: Row): boolean {
  return features?.parent === parent.id && features.parentContinued !== parent.features?.continued;
}

/** The reference of a dependant that still needs this operation. It is the last of them, which is likely to end last. */
export async function dependantThatNeeds(
  access: StoreAccess,
  dependency: Row,
  countRetries: boolean,
): Promise<string | undefined> {
  let found: string | undefined;
  for await (const references of readList(access, dependencyStateOf(dependency).dependants)) {
    const needs = await access.mapReferenced(
      references,
      (row) => needsDependencies(row, countRetries) && !isFromEarlierTurn(dependency, row),
    );
    found = references[needs.lastIndexOf(true)] ?? found;
  }
  return found;
}

/** Marks the expired rows that a dependant needs, which takes them out of pruning's way. Resolves to the other rows. */
export async function retainForDependants(store: StoreGateway, expired: readonly Row[]): Promise<Row[]> {
  const neededBy = await allOf(
    expired.map((row) => (dependencyStateOf(row).dependants ? dependantThatNeeds(store, row, true) : undefined)),
  );
  const byDependant = groupBy(
    expired.flatMap((row, index) => (neededBy[index] ? [{ row, dependant: neededBy[index] }] : [])),
    ({ dependant }) => dependant,
  );
  // The dependant is written in the same transaction, so it cannot end without knowing that it has rows to release.
  const retain = (dependant: Row): Promise<boolean> =>
    store.commit([
      updateRow(dependant, withFeatureState<DependencyState>(dependant, { spares: true })),
      ...defined(byDependant[referenceTo(dependant)]).map(({ row }) =>
        updateRow(row, withFeatureState(row, { spared: true })),
      ),
    ]);
  await store.mapReferenced(
    Object.keys(byDependant),
    (dependant) => needsDependencies(dependant, true) && retain(dependant),
  );
  return expired.filter((_, index) => !neededBy[index]);
}

/** Pruning then meets these dependencies again, and retains those that another dependant needs. */
export async function releaseRetained(store: StoreGateway, awaited: PagedList<string> | undefined): Promise<void> {
  const release: Decide = (row) => (row.features?.spared ? withFeatureState(row, { spared: undefined }) : undefined);
  for await (const references of readList(store, awaited))
    await store.mapReferenced(references, (row) => row && store.update(row, release).then(() => {}));
}
