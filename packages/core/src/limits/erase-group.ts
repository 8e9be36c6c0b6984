import { chunk } from 'es-toolkit';
import { defined } from '../base/errors.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import { dueInGroup, frontOfLane, heldBackBy, type TermRange } from '../model/terms.ts';
import type { WakeUp } from '../model/wake-ups.ts';
import { URGENT_WAKE_UP, WAKE_UP } from '../model/wake-ups.ts';
import type { Entry, EntryWrite } from '../ports/store.ts';
import { deleteEntry, setTimer } from '../ports/writes.ts';
import { GROUP, type GroupState, termOfHeldBack } from './group-state.ts';
import type { Limiter } from './limiter.ts';
import { OVERRIDE, type StoredLimitChange } from './overrides.ts';
import { SHARED_LIMIT, type SharedState } from './shared-limits.ts';

type GroupEntry = Entry<StoredLimitChange | GroupState | SharedState>;

/** The numbers that were set for groups, and the entries that count their permits and recent starts. */
async function entriesOfGroups(
  store: StoreGateway,
  isWanted: (data: GroupEntry['data']) => boolean,
): Promise<GroupEntry[]> {
  const found: GroupEntry[] = [];
  for (const kind of [OVERRIDE, GROUP, SHARED_LIMIT])
    for await (const page of store.scan<GroupEntry['data']>(kind))
      found.push(...page.filter(({ data }) => isWanted(data)));
  return found;
}

/** For each of these groups that has numbers of its own or recent starts under a rate, the names of those limits. */
export async function limitsWithGroups(
  store: StoreGateway,
  groups: ReadonlySet<string>,
): Promise<Map<string, Set<string>>> {
  const limits = new Map<string, Set<string>>();
  if (groups.size === 0) return limits;
  for (const { data } of await entriesOfGroups(store, ({ group }) => group !== null && groups.has(group))) {
    const group = defined(data.group);
    if (!('starts' in data) || data.starts.length > 0)
      limits.set(group, (limits.get(group) ?? new Set<string>()).add(data.name));
  }
  return limits;
}

/** It keeps the entries by which operations of the group are still running or waiting. */
export async function eraseGroup(store: StoreGateway, group: string): Promise<void> {
  // A lane names the groups of all the limits that it counts against.
  const namesIt = (data: GroupEntry['data']): boolean =>
    data.group === group ||
    ('permits' in data &&
      (!!data.isCommon || data.starts.length === 0) &&
      !!data.shared?.some((limit) => limit.group === group));
  for (let isDone = false; !isDone; ) {
    isDone = true;
    // The groups' own timers pass on the changed numbers, only later.
    for await (const page of store.scan<WakeUp>(WAKE_UP))
      await store.commitAll(
        page.filter(({ data }) => data.changed?.group === group).map((entry) => deleteEntry(entry, 'any')),
      );
    // In turn, because a shared limit is in use for as long as a lane's entry says that it is held back.
    for (const entry of await entriesOfGroups(store, namesIt))
      if (!(await isInUse(store, entry)) && !(await store.commit([removalOf(entry)]))) isDone = false;
  }
}

async function isInUse(store: StoreGateway, { key, data }: GroupEntry): Promise<boolean> {
  const hasAny = async (...ranges: TermRange[]): Promise<boolean> =>
    (await store.driver.terms(ranges)).flat().length > 0;
  if ('active' in data) return data.active > 0 || hasAny(heldBackBy(key, 1));
  return 'permits' in data && (data.permits.length > 0 || hasAny(frontOfLane(key, 1), dueInGroup(key, Infinity, 1)));
}

function removalOf(entry: GroupEntry): EntryWrite {
  const before = 'permits' in entry.data ? termOfHeldBack(entry.key, entry.data) : undefined;
  return { ...deleteEntry(entry, entry), terms: { before, after: undefined } };
}

/**
 * For the lanes of erased operations. Those that are now empty lose their entries, and their places in wake-ups, since both name
 * the group.
 */
export async function forgetLanes(store: StoreGateway, limiter: Limiter, lanes: ReadonlySet<string>): Promise<void> {
  if (lanes.size === 0) return;
  await limiter.change((reports) => {
    for (const lane of lanes) Object.assign(reports.of(lane), { toCheck: 'all', hasScheduled: true });
  });
  await limiter.idle();
  for (const kind of [WAKE_UP, URGENT_WAKE_UP]) {
    for await (const page of store.scan<WakeUp>(kind)) {
      for (const entry of page) {
        const { due = [], scheduled = [], released = [] } = entry.data;
        const named = [...due, ...scheduled, ...released].filter((lane) => lanes.has(lane));
        if (named.length === 0) continue;
        // Work that comes after this read has a wake-up of its own.
        const ranges = named.flatMap((lane) => [frontOfLane(lane, 1), dueInGroup(lane, Infinity, 1)]);
        const found = chunk(await store.driver.terms(ranges), 2);
        const empty = new Set(named.filter((_, index) => found[index]?.flat().length === 0));
        const kept = (all: readonly string[]): string[] => all.filter((lane) => !empty.has(lane));
        const data: WakeUp = { due: kept(due), scheduled: kept(scheduled), released: kept(released) };
        await store.commit([setTimer({ ...entry, data }, entry)]);
      }
    }
  }
}
