import { link } from '../dependencies/link.ts';
import { notify } from '../dependencies/notify.ts';
import { freeKey } from '../keys/holders.ts';
import { namesOf } from '../keys/lookup.ts';
import { limiterOf } from '../limits/limiter.ts';
import type { ScheduleData } from '../recurring/entries.ts';
import { fireAll } from '../recurring/fire.ts';
import type { Host } from '../running/context.ts';
import { BATCH_WRITES } from '../store/access.ts';
import { ALARMS, type Entry } from '../store/contract.ts';
import { drop } from '../store/lists.ts';
import { ifLocked, LOCKED_PAUSE_MS } from '../store/locks.ts';
import { deleteEntry, putEntry } from '../store/writes.ts';
import type { Chore } from '../ties/chores.ts';
import { expire } from '../windows/detours.ts';

/** Deals with due entries of one kind, each of which is then gone or set for a later time. Gives false if none is. */
type Handler = (host: Host, entries: Entry[], until: number) => Promise<unknown>;

const HANDLERS: Record<(typeof ALARMS)[number], Handler> = {
  deadline: pastLocks(({ runtime, client }, entries) =>
    Promise.all(entries.map((entry) => expire(runtime, client, entry))),
  ),
  chore: pastLocks((host, entries) => doChores(host, entries as Entry<Chore>[])),
  schedule: ({ runtime, client }, entries, until) => fireAll(runtime, client, entries as Entry<ScheduleData>[], until),
  limit: ({ runtime }, entries) => Promise.all(entries.map(({ key }) => limiterOf(runtime).review(key, false))),
};

/**
 * Does what an Operator must do at a stored time, for a page of each kind. Resolves to whether there was any.
 * The scan for due work says when to call this, so an app that has no alarms makes no call for them.
 */
export async function ringAlarms(
  host: Host,
  until: number,
  kinds: readonly (typeof ALARMS)[number][] = ALARMS,
): Promise<boolean> {
  let rang = false;
  for (const kind of kinds) {
    const { entries } = await host.client.store.scan(kind, { until, limit: BATCH_WRITES });
    if (entries.length > 0 && (await HANDLERS[kind](host, entries, until)) !== false) rang = true;
  }
  return rang;
}

/** An entry that needs a locked record is put off, so that the others need not wait for it. */
function pastLocks(handler: Handler): Handler {
  return (host, entries, until) => {
    const { client } = host;
    const handle = (some: Entry[]): Promise<boolean> =>
      handler({ ...host, client: client.impatient }, some, until).then(() => true);
    const putOff = (entry: Entry): Promise<boolean> =>
      client.commitUnlessLocked([putEntry({ ...entry, at: client.clock.now() + LOCKED_PAUSE_MS }, entry)]);
    const handleApart = async (): Promise<boolean> =>
      (await Promise.all(entries.map((entry) => handle([entry]).catch(ifLocked(() => putOff(entry)))))).includes(true);
    return handle(entries).catch(ifLocked(handleApart));
  };
}

async function doChores({ runtime, client }: Host, entries: Entry<Chore>[]): Promise<void> {
  const doOne = async (chore: Exclude<Chore, { task: 'notify' }>): Promise<unknown> => {
    if (chore.task === 'free key') return freeKey(client, await namesOf(runtime, chore.name), chore.key);
    if (chore.task === 'drop steps') return client.commitAll(drop(chore.steps));
    if (chore.task === 'review') return limiterOf(runtime).review(chore.line, true);
    for await (const { rows } of client.readInParts(chore.ids))
      await Promise.all(rows.map((dependant) => dependant && link(runtime, dependant)));
    return undefined;
  };
  const chores = entries.map(({ data }) => data);
  await Promise.all(chores.filter((chore) => chore.task !== 'notify').map(doOne));
  await notify(
    client,
    runtime.events,
    chores.filter((chore) => chore.task === 'notify'),
  );
  await client.commit(entries.map((entry) => deleteEntry(entry, 'any')));
}
