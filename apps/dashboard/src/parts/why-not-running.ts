import {
  formatDuration,
  hasEnded,
  hasOperator,
  isBlocked,
  isRetrying,
  type LimitUsage,
  maskText,
  owesUndos,
  type Row,
  referenceTo,
  waitOf,
} from '@operant/core';
import { html } from 'hono/html';
import { isServed } from '../reads/attention.ts';
import { describeFullness, titleOfLimit } from '../reads/limits.ts';
import type { Relatives } from '../reads/relations.ts';
import { shorten } from '../reads/summary.ts';
import type { Html, View } from '../view.ts';
import { count, number, relative, withLocalTimes } from './format.ts';
import { actionButton } from './forms.ts';
import { link, operationLink } from './links.ts';

export interface Situation {
  readonly row: Row;
  /** As its record gives it. */
  readonly reason: string | null;
  readonly limits: readonly LimitUsage[];
  readonly dependencies: Relatives | undefined;
  readonly children: Relatives | undefined;
  /** Its parent is among them. */
  readonly dependants: Relatives | undefined;
  /** How many of its steps its journal shows as undone. */
  readonly undone: number;
}

type Sentence = Html | string | false | undefined;

/** Says in plain words what an operation is doing, or what keeps it from running, and then what will keep it next. */
export function whyNotRunning(view: View, situation: Situation): (Html | string)[] {
  const { row } = situation;
  const isPending = !hasEnded(row.state) && row.state !== 'running';
  return [
    ...ofState(view, situation),
    ...nextSteps(view, situation),
    ...(isPending ? ofSurroundings(view, row) : []),
  ].filter((sentence) => !!sentence) as (Html | string)[];
}

function ofState(view: View, situation: Situation): Sentence[] {
  const { row } = situation;
  const { status, now } = view;
  const at = (time: number | null): string => `${view.local.stamp(time ?? 0)} (${relative(time ?? 0, now)})`;
  const reason =
    situation.reason !== null &&
    !(row.state === 'scheduled' && row.reasonCode === 'resumed') &&
    withLocalTimes(maskText(situation.reason), view);
  const error = `“${shorten(maskText(row.errors.at(-1)?.message ?? ''), 300)}”`;
  switch (row.state) {
    case 'finished':
      return [`It finished at ${at(row.finishedAt)}.`, reason];
    case 'canceled':
      return [`It was canceled at ${at(row.finishedAt)}.`, reason];
    case 'failed':
      return [
        `It failed for good at ${at(row.errors.at(-1)?.at ?? row.finishedAt)}, after ${count(row.errors.at(-1)?.attempt ?? row.attempts, 'attempt')}: ${error}`,
        reason,
        owesUndos(row)
          ? `${count(row.features?.undos ?? 0, 'step')} could not be undone.`
          : 'It runs again only if someone retries it.',
        row.errors.at(-1)?.code === 'DEPENDENCY_FAILED' && blockedBy(view, 'dependency', situation.dependencies),
      ];
    case 'held':
      return [
        `Someone has held it. It does not run until it is released, and then no sooner than ${at(row.shouldRunAt)}.`,
      ];
    case 'running': {
      const worker = status.workers.find(({ id }) => id === row.lease);
      const where = worker ? ` on ${worker.host}, process ${worker.pid}` : '';
      const orphan =
        'No live worker has it. Unless it runs under dispatchNow or app.claim, its process has died, and an Operator will take it back.';
      return [
        `Attempt ${row.attempts} has been running for ${formatDuration(Math.max(now - (row.startedAt ?? now), 0))}${where}.`,
        reason,
        !worker && orphan,
      ];
    }
    case 'queued': {
      const own = status.workers.filter(({ queues }) => queues.includes(row.policy.queue));
      const isFull = own.length > 0 && own.every(({ busySlots, concurrency }) => busySlots >= concurrency);
      const queued = status.queues.find(({ name }) => name === row.policy.queue)?.counts.queued ?? 1;
      return [
        `It is due, and waits for a worker to take it. Its queue has ${number(queued)} queued.`,
        reason,
        isFull &&
          html`All slots of its workers are in use. <a href="${link({ view: 'workers' })}">See what they are running</a>.`,
      ];
    }
    case 'scheduled': {
      const next =
        row.shouldRunAt > now
          ? `is not due until ${at(row.shouldRunAt)}`
          : `has been due since ${at(row.shouldRunAt)}, and waits for an Operator to queue it`;
      const crons = status.operators.map(({ cron }) => cron);
      const isRetry = isRetrying(row) && !row.features?.cleanup;
      return [
        isRetry && `Try ${row.failures} of ${row.policy.tries} threw ${error}`,
        `${isRetry ? 'Its next try' : 'It'} ${next}.`,
        reason,
        row.shouldRunAt <= now &&
          crons.length > 0 &&
          !crons.includes(null) &&
          `The Operator passes only at ${crons[0]}.`,
        !!row.policy.window && row.shouldRunAt > now && 'It starts only within its window of time.',
      ];
    }
    case 'waiting':
      if (isBlocked(row.features))
        return ['It waits for its dependencies to end.', blockedBy(view, 'dependency', situation.dependencies)];
      if (waitOf(row))
        return [
          'Its run is suspended, and takes no slot.',
          reason,
          !!waitOf(row)?.children && blockedBy(view, 'child', situation.children),
        ];
      return [linkingFirst(reason || ''), ...situation.limits.map((usage) => ofLimit(view, usage))];
  }
}

/** A retry or an undo reaches only the operation that it is made on, so the page says where that leaves the others. */
function nextSteps({ readOnly }: View, { row, dependencies, children, dependants, undone }: Situation): Sentence[] {
  const isStopped = row.state === 'failed' || row.state === 'canceled';
  const hasNoFailure = (relatives: Relatives | undefined): boolean =>
    !!relatives?.total && !relatives.mostUrgent.some(({ state }) => state === 'failed' || state === 'canceled');
  const code = row.errors.at(-1)?.code;
  const mended =
    code === 'DEPENDENCY_FAILED'
      ? hasNoFailure(dependencies) && 'dependencies'
      : code === 'OPERATION_FAILED' && hasNoFailure(children) && 'children';
  const left = isStopped ? undefined : dependants?.mostUrgent.find(({ state }) => state === 'failed');
  const retry =
    left && !readOnly && actionButton(`Retry ${left.name}`, { do: 'act', verb: 'retry', operation: referenceTo(left) });
  return [
    isStopped &&
      undone > 0 &&
      !owesUndos(row) &&
      `${count(undone, 'step was', 'steps were')} undone, and no undo is owed.`,
    row.state === 'failed' && mended && `None of its ${mended} is failed any more. Retry it to go on.`,
    left &&
      html`${operationLink(left.id, left.name)}, which awaited it, has failed, and stays so until it is retried too. ${retry}`,
  ];
}

function ofSurroundings({ status }: View, { policy: { queue }, state }: Row): Sentence[] {
  return [
    status.queues.some(({ name, paused }) => name === queue && paused) &&
      `Its queue ${queue} is paused, and nothing in it starts until that is resumed.`,
    !isServed(status, queue) && `No worker serves its queue ${queue}.`,
    state !== 'queued' && !hasOperator(status) && 'No Operator is running to queue it.',
  ];
}

function blockedBy(view: View, noun: string, relatives: Relatives | undefined): Sentence {
  const first = relatives?.mostUrgent.find(({ state }) => state !== 'finished');
  if (!first) return false;
  const state = first.isRetrying ? 'is retrying' : first.state === 'failed' ? 'has failed' : `is ${first.state}`;
  return html`Its ${noun} ${operationLink(first.id, first.name)} ${state}${first.remark ? `: ${withLocalTimes(first.remark, view)}` : '.'}`;
}

/** The reason of an operation in an ordered group names the one that is first. */
function linkingFirst(reason: string): Html | string {
  const [, before, id, after] = /^(Waiting for its turn\. )(.+)( is first in its ordered group.*)$/s.exec(reason) ?? [];
  return id === undefined ? reason : html`${before}${operationLink(id)}${after}`;
}

function ofLimit({ now }: View, usage: LimitUsage): Sentence {
  const { batch, kind, name, group } = usage;
  if (batch)
    return `Its batch starts with ${count(batch.size, 'item')}, or when the oldest has waited ${formatDuration(batch.wait)}.`;
  const fullness = describeFullness(usage, now);
  if (!fullness || (kind !== 'limit' && usage.full?.by === 'concurrency')) return false;
  return html`The limit <a href="${link({ view: 'limit', name, group })}">${titleOfLimit(usage)}</a> holds it back: ${fullness}.`;
}
