import { checkInteger, maskText, OperantError, parseDuration } from '@operant/core';
import { blame, FieldError, inField, statusOf } from '../errors.ts';
import { link } from '../parts/links.ts';
import type { Outcome } from '../protocol.ts';
import { titleOfLimit } from '../reads/limits.ts';
import type { Context } from '../view.ts';
import { actOnOne, confirm, rewind, select, sendMessage } from './on-operations.ts';

/** `onChange` is for work that goes on after the answer. */
type Handler = (context: Context, onChange: () => void) => Promise<Outcome>;

const HANDLERS = new Map<string, Handler>(
  Object.entries({
    act: actOnOne,
    select,
    confirm,
    send: sendMessage,
    rewind,
    pauseQueue: (context) => setQueuePaused(context, true),
    resumeQueue: (context) => setQueuePaused(context, false),
    pauseSchedule: (context) => setSchedulePaused(context, true),
    resumeSchedule: (context) => setSchedulePaused(context, false),
    runSchedule,
    setLimit,
  } satisfies Record<string, Handler>),
);

/** Does what a POST asks, and answers with what came of it. */
export async function perform(context: Context, onChange: () => void): Promise<Response> {
  const answer = (outcome: Outcome, status = 200): Response => Response.json(outcome, { status });
  const handler = HANDLERS.get(context.query.get('do') ?? '');
  if (!handler) return answer({ isRefusal: true, message: 'There is no such action.' }, 404);
  try {
    return answer(await handler(context, onChange));
  } catch (error) {
    if (error instanceof FieldError)
      return answer({ isRefusal: true, field: error.field, message: error.message }, 400);
    if (error instanceof OperantError)
      return answer({ isRefusal: true, message: maskText(error.message) }, statusOf(error));
    throw error;
  } finally {
    if (handler !== select) onChange();
  }
}

async function setQueuePaused({ app, query }: Context, paused: boolean): Promise<Outcome> {
  const queue = query.get('queue') ?? '';
  const wasPaused = (await app.status()).queues.some((own) => own.name === queue && own.paused);
  if (wasPaused === paused) return unchanged(`The queue ${queue}`, paused);
  await app.queues[paused ? 'pause' : 'resume'](queue);
  return {
    message: paused ? `Paused the queue ${queue}. What is running goes on to its end.` : `Resumed the queue ${queue}.`,
  };
}

function scheduleOf({ query }: Context): { name: string; key: string | null; title: string } {
  const [name, key] = [query.get('name') ?? '', query.get('key')];
  return { name, key, title: `schedule of ${titleOfLimit({ name, group: key || null })}` };
}

async function setSchedulePaused(context: Context, paused: boolean): Promise<Outcome> {
  const { name, key, title } = scheduleOf(context);
  if (!(await context.app[paused ? 'pauseSchedule' : 'resumeSchedule'](name, { key })))
    return unchanged(`The ${title}`, paused);
  return { message: paused ? `Paused the ${title}.` : `Resumed the ${title}. The ticks that it missed are not made.` };
}

async function runSchedule(context: Context): Promise<Outcome> {
  const { name, key, title } = scheduleOf(context);
  return { message: `The ${title} has made the operation ${(await context.app.runSchedule(name, { key })).id}.` };
}

function unchanged(subject: string, paused: boolean): Outcome {
  return { isRefusal: true, message: `${subject} was ${paused ? 'paused already' : 'not paused'}.` };
}

/** A field that is left empty goes back to the number that holds otherwise. */
async function setLimit({ app, query }: Context): Promise<Outcome> {
  const [name, group] = [query.get('name') ?? '', query.get('group')];
  const textOf = (field: string): string => query.get(field)?.trim() ?? '';
  const countIn = (field: string): number | null => {
    const digits = textOf(field).replace(/[ ,](?=\d{3}\b)/g, '');
    return digits === ''
      ? null
      : inField(field, () => checkInteger('This', /^\d+$/.test(digits) ? Number(digits) : digits, 1, Infinity));
  };
  const [concurrency, max] = [countIn('concurrency'), countIn('max')];
  // The span of a stored rate is still in its field when someone has emptied the number beside it.
  const span =
    max === null ? (textOf('per') === textOf('storedSpan') ? '' : textOf('per')) : textOf('per') || textOf('usualSpan');
  if (max !== null && !span) throw new FieldError('per', 'A rate needs a span of time, such as 1m.');
  if (max === null && span) throw new FieldError('max', 'A rate needs a number of starts.');
  const rate =
    max === null
      ? null
      : {
          max,
          per: inField('per', () =>
            parseDuration('This', /^(?:s|sec|second|m|min|minute|h|hour|d|day|week)$/i.test(span) ? `1${span}` : span),
          ),
        };
  await app.setLimit(name, { ...(group === null ? {} : { group }), concurrency, rate }).catch((error: unknown) => {
    throw blame(/concurrency/.test(String(error)) || !rate ? 'concurrency' : 'per', error);
  });
  const title = titleOfLimit({ name, group });
  return {
    message: concurrency || rate ? `Changed the limit ${title}.` : `The limit ${title} has its usual numbers again.`,
    goTo: link({ view: 'limits', q: group }),
  };
}
