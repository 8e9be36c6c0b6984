import { defined } from '../../base/errors.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { endOfOrder, heldBackBy, type TermRange, waitlistFront } from '../../model/terms.ts';
import type { Entry, EntryWrite } from '../../ports/store.ts';
import { deleteEntry } from '../../ports/writes.ts';
import { type GroupState, LIMIT, termOfHeldBack } from './group-state.ts';
import { OVERRIDE, type StoredLimitChange } from './overrides.ts';
import { SHARED_LIMIT, type SharedState } from './shared-limits.ts';

type GroupEntry = Entry<StoredLimitChange | GroupState | SharedState>;

/** The numbers that were set for groups, and the entries that count their permits and recent starts. */
async function entriesOfGroups(
  store: StoreGateway,
  isWanted: (data: GroupEntry['data']) => boolean,
): Promise<GroupEntry[]> {
  const found: GroupEntry[] = [];
  for (const kind of [OVERRIDE, LIMIT, SHARED_LIMIT])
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
  // A waitlist names the groups of all the limits that it counts against.
  const namesIt = (data: GroupEntry['data']): boolean =>
    data.group === group ||
    ('places' in data &&
      (!!data.isCommon || data.starts.length === 0) &&
      !!data.shared?.some((limit) => limit.group === group));
  for (let isDone = false; !isDone; ) {
    isDone = true;
    // In turn, because a shared limit is in use for as long as a waitlist's entry says that it is held back.
    for (const entry of await entriesOfGroups(store, namesIt))
      if (!(await isInUse(store, entry)) && !(await store.commit([removalOf(entry)]))) isDone = false;
  }
}

async function isInUse(store: StoreGateway, { key, data }: GroupEntry): Promise<boolean> {
  const hasAny = async (...ranges: TermRange[]): Promise<boolean> =>
    (await store.driver.terms(ranges)).flat().length > 0;
  if ('active' in data) return data.active > 0 || hasAny(heldBackBy(key, 1));
  return 'places' in data && (data.places.length > 0 || hasAny(waitlistFront(key, 1), endOfOrder(key, 'first')));
}

function removalOf(entry: GroupEntry): EntryWrite {
  const before = 'places' in entry.data ? termOfHeldBack(entry.key, entry.data) : undefined;
  return { ...deleteEntry(entry, entry), terms: { before, after: undefined } };
}
