import { type App, type BulkVerb, checkChoice, type Filter, type State, statesFor } from '@operant/core';
import { filterOf, searchOf } from './search.ts';
import { link } from './view.ts';

/** All that the dashboard can do to operations. None of it creates one. */
export const VERBS = {
  run: { label: 'Run now', done: 'Set to run now', bulk: 'reschedule', states: ['scheduled'] },
  reschedule: {
    label: 'Reschedule',
    done: 'Rescheduled',
    bulk: 'reschedule',
    states: ['scheduled', 'waiting', 'queued', 'held'],
  },
  retry: { label: 'Retry', done: 'Retried', bulk: 'retry', states: ['failed', 'canceled'] },
  cancel: {
    label: 'Cancel',
    done: 'Canceled',
    bulk: 'cancel',
    states: ['scheduled', 'waiting', 'queued', 'running', 'held'],
  },
} as const satisfies Record<string, { label: string; done: string; bulk: BulkVerb; states: readonly State[] }>;

export type Verb = keyof typeof VERBS;

export function verbsFor(state: string | undefined): Verb[] {
  return (Object.keys(VERBS) as Verb[]).filter(
    (verb) => !state || (VERBS[verb].states as readonly string[]).includes(state),
  );
}

export function verbOf(text: string | null): Verb {
  return checkChoice('The action', text, verbsFor(undefined));
}

/** What a bulk action by filter applies to. */
export function bulkFilter(verb: Verb, query: URLSearchParams): Filter {
  const filter = filterOf(searchOf(query));
  return { ...filter, state: statesFor(VERBS[verb].bulk, filter).filter((state) => verbsFor(state).includes(verb)) };
}

/** Does what a POST asks. Resolves to where the browser goes next. */
export async function perform(app: App, query: URLSearchParams): Promise<string> {
  const asked = query.get('do');
  if (asked === 'pause' || asked === 'resume') {
    await app.queues[asked](query.get('queue') ?? '');
    return link({ view: 'queues' });
  }
  const verb = verbOf(asked);
  const when = verb === 'run' ? 'now' : (query.get('when') ?? '');
  const ids = query.getAll('id');
  const { bulk } = VERBS[verb];
  let applied: number;
  if (query.has('all')) {
    const filter = bulkFilter(verb, query);
    applied = await (bulk === 'reschedule' ? app.rescheduleMany(filter, when) : app[`${bulk}Many`](filter));
  } else {
    applied = (
      await Promise.all(ids.map((id) => (bulk === 'reschedule' ? app.reschedule(id, when) : app[bulk](id))))
    ).filter(Boolean).length;
  }
  const outcome = { did: verb, count: `${applied}` };
  return link(
    query.has('single')
      ? { view: 'operation', id: ids[0], ...outcome }
      : { view: 'operations', ...searchOf(query), ...outcome },
  );
}
