import { defined } from '../../base/errors.ts';
import { describeThrown } from '../../base/values/thrown.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { parsePayload } from '../../definition/payload.ts';
import type { Registry } from '../../definition/registry.ts';
import { pagesOf } from '../../jobs/row-pages.ts';
import { decodePolicy, type Policy } from '../../model/policy.ts';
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

/** Finds the stored operations and schedules that today's classes would reject, before they fall due. */
export async function auditPayloads(registry: Registry, store: StoreGateway): Promise<Finding[]> {
  const rejected = new Map<string, { first: Stored; count: number; problem: string; fix: string }>();
  let checked = 0;
  for await (const page of everythingStored(store)) {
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
  if (rejected.size === 0)
    return [
      finding('payloads', `Today's classes accept all ${checked} stored operations and schedules that are yet to run.`),
    ];
  return [...rejected.values()].map(({ first, count, problem, fix }) => {
    const what = `${count} ${first.noun}${count === 1 ? '' : 's'} of ${first.policy.name}, version ${first.policy.version}, would be rejected.`;
    return finding(
      'payloads',
      `${what} The first is ${first.title}, due ${new Date(first.dueAt).toISOString()}. ${problem}`,
      fix,
      'problem',
    );
  });
}

async function* everythingStored(store: StoreGateway): AsyncGenerator<Stored[]> {
  for await (const { items } of pagesOf(store.driver, { states: PENDING })) {
    yield items.map(({ row: { id, policy, payload, shouldRunAt } }) => ({
      noun: 'operation',
      title: id,
      policy,
      payload,
      dueAt: shouldRunAt,
    }));
  }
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

async function rejectionOf(registry: Registry, stored: Stored): Promise<{ problem: string; fix: string } | undefined> {
  const { name, version } = stored.policy;
  const definition = registry.find(name);
  if (!definition)
    return {
      problem: 'No class has that name.',
      fix: `If the class was renamed, give it formerNames: ['${name}']. If it is gone, remove them.`,
    };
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
