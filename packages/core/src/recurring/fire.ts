import { inputOf } from '../definition/payload.ts';
import type { Runtime } from '../runtime.ts';
import { prepareTick } from '../scheduling/draft.ts';
import { decodePolicy } from '../state/policy.ts';
import type { Ties } from '../state/ties.ts';
import { create, type Draft } from '../state/transitions.ts';
import type { StoreClient } from '../store/client.ts';
import type { Entry } from '../store/contract.ts';
import { deleteEntry, insertRow, keyFor, putEntry } from '../store/writes.ts';
import { parseCron } from '../time/cron.ts';
import { confine } from '../windows/detours.ts';
import { SCHEDULE, type ScheduleData } from './entries.ts';
import { ticksDue } from './ticks.ts';

/** The operations are stored together with the schedule's next time, so of several Operators only one makes them. */
export async function fire(
  runtime: Runtime,
  client: StoreClient,
  entry: Entry<ScheduleData>,
  until: number,
): Promise<void> {
  const { data } = entry;
  // An old Operator that starts again stores its class's schedule under a name that is now a former one.
  const name = runtime.registry.find(data.name)?.policy.name ?? data.name;
  if (name !== data.name && (await client.entry(SCHEDULE, keyFor(name, data.key))))
    return void (await client.commit([deleteEntry(entry, entry)]));
  const { ticks, next } = ticksDue(parseCron(data.cron, data.timezone), data.missed, entry.at, until);
  const draft = await draftOf(runtime, client, data);
  const now = client.clock.now();
  const rows = !draft
    ? []
    : ticks.map((tick) => confine(create({ ...draft, when: { at: tick }, ties: tiesOf(entry, draft, tick) }, now)));
  const moved = putEntry({ ...entry, at: next, data: { ...data, last: rows.at(-1)?.id ?? data.last } }, entry);
  if (await client.commit([...rows.map(insertRow), moved]))
    for (const row of rows) runtime.events.emit('scheduled', row);
}

/** Runs are kept apart by a limit: the class's if it has one, and otherwise a line of the schedule's own. */
function tiesOf({ key, data }: Entry<ScheduleData>, { ties }: Draft, tick: number): Ties {
  const apart = data.overlap
    ? {}
    : ({ solo: true, line: ties?.line ?? keyFor(data.name, SCHEDULE, data.key) } as const);
  return { ...ties, ...apart, schedule: key, tick };
}

/** A payload that the class now rejects still makes its operation, which then fails where people will see it. */
async function draftOf({ registry }: Runtime, client: StoreClient, data: ScheduleData): Promise<Draft | undefined> {
  const stored = { id: undefined, when: { at: 0 }, ...data, policy: decodePolicy(data.policy) };
  const definition = registry.runnerOf(stored.policy);
  if (!definition) {
    // This is an old Operator, or the class is gone. In case it is gone, operations must not pile up.
    const last = data.last === undefined ? undefined : await client.readOne(data.last);
    return data.missed !== 'all' && last?.state === 'scheduled' && last.attempts === 0 ? undefined : stored;
  }
  try {
    return await prepareTick(definition, inputOf(definition, stored), data.options);
  } catch {
    return stored;
  }
}
