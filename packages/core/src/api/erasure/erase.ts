import { invalid } from '../../base/errors.ts';
import { checkKeys } from '../../base/input/checks.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Logger } from '../../base/logger.ts';
import { isPlainObject } from '../../base/values/codec.ts';
import { BATCH_WRITES } from '../../commit/batching.ts';
import type { Connections } from '../../commit/connections.ts';
import { FOLLOW_UP, type FollowUpTask } from '../../commit/follow-ups.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import type { FeatureContext } from '../../features/feature.ts';
import { isTickOf } from '../../features/recurring/index.ts';
import { eraseSelections } from '../../features/selections/index.ts';
import { everyRow, rowsOf } from '../../jobs/row-pages.ts';
import { eraseGroup, forgetLanes, limitsWithGroups } from '../../limits/erase-group.ts';
import type { Limiter } from '../../limits/limiter.ts';
import type { Row } from '../../model/row.ts';
import { idInTerm, wholeLookup } from '../../model/terms.ts';
import { takeBackJob } from '../../operator/lost-jobs.ts';
import { doFollowUps } from '../../operator/timers.ts';
import type { FeatureSet } from '../../ports/feature-set.ts';
import { JOB, type JobData } from '../../ports/job-entry.ts';
import { checkBulkFilter } from '../control/bulk-filter.ts';
import { type Filter, matches, parseFilter, type Selection } from '../inspection/filter.ts';
import { type Counts, totalOf } from '../inspection/list.ts';
import { RowEraser } from './rows.ts';
import { eraseSchedules } from './schedules.ts';

export interface EraseOptions {
  /** Reports what would be removed, and removes nothing. */
  dryRun?: boolean;
}

export interface EraseReport {
  /** How many operations were removed. */
  readonly operations: number;
  /** How many of those went only because an ancestor matched. */
  readonly children: number;
  /** The same operations, by the state that they were in and by the name of their class. */
  readonly states: Counts;
  readonly classes: Record<string, number>;
  readonly schedules: number;
  /** How many limits had a group named as the filter's value, whose own numbers and recent starts were removed. */
  readonly limitGroups: number;
  /** Up to 1,000 other groups of the removed operations, for which a limit keeps numbers or recent starts. They may be tenants, or the person. */
  readonly groupsLeft: readonly string[];
  /** The ids of up to 1,000 operations that stay and had one of the removed as a child. What they made of its result stays too. */
  readonly parents: readonly string[];
}

export interface EraseContext extends Pick<FeatureContext, 'registry' | 'leaseMs'> {
  /** They have a fence if a run makes the call. */
  readonly connections: Connections;
  readonly features: FeatureSet;
  readonly limiter: Limiter;
  readonly logger: Logger;
}

/** Schedules go first, so that they make no more operations. After a crash, the same call removes what is left. */
export async function erase(context: EraseContext, filter: Filter, options: EraseOptions): Promise<EraseReport> {
  checkBulkFilter('erase()', filter);
  checkKeys('erase()', options, ['dryRun']);
  const { dryRun = false } = options;
  if (typeof dryRun !== 'boolean') throw invalid('dryRun', dryRun, 'must be true or false.');
  const { connections } = context;
  const store = await connections.store();
  const selection = parseFilter(filter, store.clock.now());
  const texts = textsIn([filter.tag, filter.key, filter.group, filter.error, filter.where]);
  const onlyText =
    Object.keys(filter).length === 1
      ? (selection.group ?? onlyTextIn(filter.where ?? filter.tag ?? filter.key))
      : undefined;

  // What a contract has stored may still lack the tags, key or group by which it is looked for.
  await context.registry.discover();
  await context.features.applyClasses();
  const schedules = await eraseSchedules({ ...context, rules: context.features }, store, selection, dryRun);
  const rows = new RowEraser(store, (row) => isMatch(row, selection), {
    dryRun,
    callerId: connections.fence?.operationId,
  });
  for await (const page of candidates(store, selection)) await rows.erase(page);
  if (!dryRun) await eraseCopies(context, store, rows, texts);

  if (selection.group !== undefined) rows.groups.add(selection.group);
  const group = onlyText !== undefined && rows.groups.has(onlyText) ? onlyText : undefined;
  const limits = await limitsWithGroups(store, rows.groups);
  if (group !== undefined && !dryRun) await eraseGroup(store, group);
  const warning = dryRun ? undefined : await store.driver.scrub?.();
  if (warning) context.logger.warn({}, warning);
  return {
    operations: totalOf(rows.states),
    children: rows.children,
    states: rows.states,
    classes: Object.fromEntries(rows.classes),
    schedules,
    limitGroups: group === undefined ? 0 : (limits.get(group)?.size ?? 0),
    groupsLeft: [...limits.keys()].filter((other) => other !== group).slice(0, LIMITS.pageSize),
    parents: [...rows.parents],
  };
}

/** The ticks of a schedule do not have its key themselves. */
function isMatch(row: Row, selection: Selection): boolean {
  const { key } = selection;
  return matches(row, key !== undefined && isTickOf(row, key) ? { ...selection, key: undefined } : selection);
}

/** A scan by state would miss an operation that moves meanwhile. One read of an index does not, and neither does a scan by id. */
async function* candidates({ driver }: StoreGateway, { tag, parent }: Selection): AsyncGenerator<Row[]> {
  const [terms] =
    (tag ?? parent) === undefined ? [] : await driver.terms([wholeLookup({ tag, parent }, 10 * BATCH_WRITES)]);
  yield* terms && terms.length < 10 * BATCH_WRITES
    ? rowsOf(driver, terms.map(idInTerm), 'whole')
    : everyRow(driver, 'whole');
}

/** Removes what a deletion leaves to an Operator, or to time. */
async function eraseCopies(
  { connections, features, limiter, logger }: EraseContext,
  store: StoreGateway,
  { chosenIds, batches, lanes }: RowEraser,
  texts: readonly string[],
): Promise<void> {
  if (chosenIds.size > 0) {
    for await (const page of store.scan<JobData>(JOB)) {
      for (const entry of page.filter(({ data }) => data.ids.some((id) => chosenIds.has(id)))) {
        await (await connections.transport()).remove(entry.data.queue, [entry.data.id]);
        await takeBackJob(store, entry);
      }
    }
  }
  await batches.blank(store, connections.fence?.operationId);
  await eraseSelections(store, new Set([...texts, ...chosenIds]));
  await features.idle();
  for await (const tasks of store.scan<FollowUpTask>(FOLLOW_UP, store.clock.now()))
    await doFollowUps({ store, features, logger }, tasks);
  await features.idle();
  await forgetLanes(store, limiter, lanes);
}

function leavesOf(value: unknown): unknown[] {
  return isPlainObject(value) || Array.isArray(value) ? Object.values(value).flatMap(leavesOf) : [value];
}

function textsIn(value: unknown): string[] {
  return leavesOf(value).filter((leaf): leaf is string => typeof leaf === 'string' && leaf !== '');
}

/** A number is not taken for the name of a group, since the user 7 may well belong to the tenant 7. */
function onlyTextIn(value: unknown): string | undefined {
  return leavesOf(value).length === 1 ? textsIn(value)[0] : undefined;
}
