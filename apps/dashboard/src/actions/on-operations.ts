import {
  idIn,
  isBlocked,
  notFound,
  parseJson,
  type Refusal,
  type Row,
  referenceTo,
  statesFor,
  within,
} from '@operant/core';
import { blame, FieldError, inField } from '../errors.ts';
import { link } from '../parts/links.ts';
import type { Outcome } from '../protocol.ts';
import { everyMatch, type Matches } from '../reads/matches.ts';
import { mayHave } from '../reads/relations.ts';
import { parseSearch, searchOf } from '../reads/search.ts';
import type { Context } from '../view.ts';
import { describeOutcome, pageAfter, StoredSelection } from './selection.ts';
import { describeRefusal, statesOf, VERBS, type Verb, verbOf, whenOf } from './verbs.ts';

/** A bulk action that ends within this long is reported on the list that it began from. */
const QUICK_MS = 1500;
const QUICK_COUNT_MS = 120;

export async function actOnOne(context: Context): Promise<Outcome> {
  const { inspector, query, local } = context;
  const [verb, reference] = [verbOf(query.get('verb')), query.get('operation') ?? ''];
  const when = whenOf(context, verb, await inspector.now());
  let refusal: Refusal | undefined;
  await inspector.act([reference], VERBS[verb].action(when), (own) => {
    refusal = own;
  });
  if (refusal) {
    const holder = refusal.error?.id && refusal.error.id !== refusal.row?.id ? ` (${refusal.error.id})` : '';
    return { isRefusal: true, message: `Nothing was changed, because ${describeRefusal(verb, refusal)}${holder}.` };
  }
  const done =
    VERBS[verb].done.replace('%', 'the operation') + (verb === 'reschedule' ? ` to ${local.label(when)}` : '');
  const row = (await inspector.row(idIn(reference)))?.row;
  return { message: `${done}.${row ? await caveatOf(context, verb, row) : ''}` };
}

/** What someone would not expect of an action that has applied. */
async function caveatOf({ app, inspector }: Context, verb: Verb, row: Row): Promise<string> {
  if (verb === 'cancel') return row.state === 'canceled' ? '' : ' It ends once its finished steps are undone.';
  if (verb === 'hold') return '';
  if (row.state === 'held') return ' It stays held until it is released.';
  if (isBlocked(row.features))
    return ' It still depends on other operations, and fails again if one of those has failed.';
  if (verb === 'retry' && mayHave(row, 'dependants')) {
    for await (const { rows } of inspector.linked(row.id, 'dependants', { state: 'failed' }, false))
      if (rows[0]) return ` ${rows[0].policy.name}, which awaited it, stays failed until it is retried too.`;
  }
  const isPaused = (await app.status()).queues.some(({ name, paused }) => paused && name === row.policy.queue);
  return isPaused ? ' Its queue is paused, so it does not start yet.' : '';
}

export async function select({ inspector, query, local }: Context): Promise<Outcome> {
  const [verb, search, ticked] = [verbOf(query.get('verb')), searchOf(query), new Set(query.getAll('operation'))];
  const parsed = parseSearch(search, local, await inspector.now());
  async function* tickedRows(): AsyncGenerator<Pick<Matches, 'rows'>> {
    for await (const rows of inspector.read([...ticked].map(idIn)))
      yield { rows: rows.filter((row) => ticked.has(referenceTo(row))) };
  }
  const byDefault = verb === 'cancel' ? statesFor(verb, parsed.filter) : statesOf(verb);
  const states = parsed.state ? [parsed.state] : byDefault;
  const selection = await StoredSelection.create(inspector, { verb, search, isTicked: ticked.size > 0 });
  await within(QUICK_COUNT_MS, selection.count(ticked.size > 0 ? tickedRows() : everyMatch(inspector, parsed, states)));
  return { goTo: link({ view: 'confirmation', selection: selection.key }) };
}

export async function confirm(context: Context, onChange: () => void): Promise<Outcome> {
  const selection = await StoredSelection.open(context.inspector, context.query.get('selection') ?? '');
  const { data } = selection;
  const { ended } = await selection.confirm(data.when ?? whenOf(context, data.verb, await context.inspector.now()));
  await within(QUICK_MS, ended.then(onChange));
  if (data.phase !== 'done') return {};
  return { message: describeOutcome(data), isRefusal: data.applied === 0, goTo: pageAfter(data) };
}

export async function rewind(context: Context): Promise<Outcome> {
  const from = context.query.get('step')?.trim();
  if (!from) throw new FieldError('step', 'Give the name of the first step to do again.');
  const { id } = await rowOf(context);
  const applied = await context.app.retry(id, { from }).catch((error: unknown) => Promise.reject(blame('step', error)));
  if (applied) return { message: `The operation is undone back to ${from}, and then runs again from there.` };
  const message = 'Nothing was changed. It must have ended or diverged, and no other operation may hold its key.';
  return { isRefusal: true, message };
}

async function rowOf({ inspector, query }: Context): Promise<Row> {
  const reference = query.get('operation')?.trim() ?? '';
  const row = (await inspector.row(idIn(reference)))?.row;
  if (!row || referenceTo(row) !== reference) throw notFound(idIn(reference));
  return row;
}

export async function sendMessage(context: Context): Promise<Outcome> {
  const { app, query } = context;
  const [name = '', text = ''] = ['message', 'value'].map((field) => query.get(field)?.trim());
  if (!name) throw new FieldError('message', 'Give the name that the operation receives, such as approved.');
  const value = text === '' ? undefined : inField('value', () => parseJson('The value', text));
  const row = await rowOf(context);
  await app.send(row.id, name, value).catch((error: unknown) => Promise.reject(blame('message', error)));
  const awaited = row.state === 'waiting' ? row.features?.wait?.messages?.names : undefined;
  const unread =
    awaited && !awaited.includes(name)
      ? ` It waits for ${awaited.join(' or ')}, so this one stays unread for now.`
      : '';
  return { message: `Sent the message ${name}.${unread}` };
}
