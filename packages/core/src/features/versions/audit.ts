import { uniq } from 'es-toolkit';
import { defined } from '../../base/errors.ts';
import { describeThrown } from '../../base/values/thrown.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { parsePayload } from '../../definition/payload.ts';
import type { Registry } from '../../definition/registry.ts';
import { pagesOf } from '../../jobs/row-pages.ts';
import { decodePolicy, type Policy } from '../../model/policy.ts';
import type { State } from '../../model/row.ts';
import { PENDING } from '../../model/row.ts';
import { finding } from '../../ports/finding.ts';
import type { Finding } from '../../ports/store.ts';
import { SCHEDULE, type ScheduleData, titleOf } from '../recurring/index.ts';

interface Stored {
  readonly noun: 'operation' | 'schedule';
  readonly title: string;
  readonly policy: Policy;
  readonly payload: string;
  readonly dueAt: number;
}

/** Unless all are asked for, no more than about this many operations of each state are parsed, and as many schedules. */
const MOST_PARSED = 20_000;

/** Finds the stored operations and schedules that today's classes would reject, before they fall due. */
export async function auditPayloads(registry: Registry, store: StoreGateway, all: boolean): Promise<Finding[]> {
  const rejected = new Map<string, { first: Stored; count: number; problem: string; fix: string }>();
  let checked = 0;
  let isCut = false;
  const sources = [...PENDING.map((state) => storedOperations(store, state)), storedSchedules(store)];
  for await (const page of firstOfEach(sources, all ? Infinity : MOST_PARSED)) {
    isCut ||= page === 'cut';
    if (page === 'cut') continue;
    checked += page.length;
    for (const [index, rejection] of (await Promise.all(page.map((item) => rejectionOf(registry, item)))).entries()) {
      if (!rejection) continue;
      const item = defined(page[index]);
      const kind = `${item.noun} ${item.policy.version} ${item.policy.name}`;
      const earlier = rejected.get(kind);
      const soonest = earlier && earlier.first.dueAt <= item.dueAt ? earlier : { first: item, ...rejection };
      rejected.set(kind, { ...soonest, count: (earlier?.count ?? 0) + 1 });
    }
  }
  const known = new Set([...rejected.values()].map(({ first }) => first.policy.name));
  const unchecked = isCut ? await findingsOfTheRest(registry, store, checked, known) : [];
  if (rejected.size === 0 && !isCut)
    return [
      finding('payloads', `Today's classes accept all ${checked} stored operations and schedules that are yet to run.`),
    ];
  const problems = [...rejected.values()].map(({ first, count, problem, fix }) => {
    const what = `${count} ${first.noun}${count === 1 ? '' : 's'} of ${first.policy.name}, version ${first.policy.version}, would be rejected.`;
    return finding(
      'payloads',
      `${what} The first is ${first.title}, due ${new Date(first.dueAt).toISOString()}. ${problem}`,
      fix,
      'problem',
    );
  });
  return [...problems, ...unchecked];
}

/** Says that not all were parsed. The store's counts still show every class that has no code. `reported` has the names that need no further line. */
async function findingsOfTheRest(
  registry: Registry,
  store: StoreGateway,
  checked: number,
  reported: ReadonlySet<string>,
): Promise<Finding[]> {
  const pending = (await store.driver.reader.counts()).filter(({ state }) => PENDING.includes(state));
  const unknown = uniq(pending.map(({ name }) => name)).filter((name) => !registry.find(name) && !reported.has(name));
  const message = `Only the ${checked} operations and schedules that fall due first were parsed.`;
  return [
    finding('payloads', message, 'To parse them all, run operant doctor --all-payloads'),
    ...unknown.map((name) =>
      finding('payloads', `Operations of ${name} would be rejected. ${NO_CLASS}`, fixForMissing(name), 'problem'),
    ),
  ];
}

/** The pages of each source in turn, and 'cut' where one has more than `most` items. */
async function* firstOfEach(sources: AsyncGenerator<Stored[]>[], most: number): AsyncGenerator<Stored[] | 'cut'> {
  for (const source of sources) {
    let count = 0;
    for await (const page of source) {
      const isCut = count >= most && page.length > 0;
      yield isCut ? 'cut' : page;
      if (isCut) break;
      count += page.length;
    }
  }
}

async function* storedOperations(store: StoreGateway, state: State): AsyncGenerator<Stored[]> {
  for await (const { items } of pagesOf(store.driver, { states: [state] })) {
    yield items.map(({ row: { id, policy, payload, shouldRunAt } }) => ({
      noun: 'operation',
      title: id,
      policy,
      payload,
      dueAt: shouldRunAt,
    }));
  }
}

async function* storedSchedules(store: StoreGateway): AsyncGenerator<Stored[]> {
  for await (const page of store.scan<ScheduleData>(SCHEDULE)) {
    yield page.map(({ at, data }) => ({
      noun: 'schedule',
      title: titleOf(data),
      policy: decodePolicy(data.policy),
      payload: data.payload,
      dueAt: at,
    }));
  }
}

const NO_CLASS = 'No class has that name.';

function fixForMissing(name: string): string {
  return `If the class was renamed, give it formerNames: ['${name}']. If it is gone, remove them.`;
}

async function rejectionOf(registry: Registry, stored: Stored): Promise<{ problem: string; fix: string } | undefined> {
  const { name, version } = stored.policy;
  const definition = registry.find(name);
  if (!definition) return { problem: NO_CLASS, fix: fixForMissing(name) };
  if (version > definition.policy.version)
    return { problem: `${definition.label} has version ${definition.policy.version}.`, fix: 'Deploy the newer class.' };
  try {
    await parsePayload(definition, stored);
    return undefined;
  } catch (error) {
    return {
      problem: describeThrown(error).message,
      fix: `Give ${definition.label} a higher version, and an upgrade that makes these fit.`,
    };
  }
}
