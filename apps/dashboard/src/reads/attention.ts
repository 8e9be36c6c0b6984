/** All that the overview starts with: what keeps work from running, and then what is going wrong while it runs. */

import { formatDuration, MINUTE, type QueueInfo, totalOf } from '@operant/core';
import { html } from 'hono/html';
import { type BulkAction, describeDeed, hasStopped } from '../actions/selection.ts';
import { command, count } from '../parts/format.ts';
import { link, operationsLink } from '../parts/links.ts';
import type { Html, View } from '../view.ts';
import { type Failures, readFailures } from './failure-groups.ts';
import { describeFullness, readLimits, titleOfLimit } from './limits.ts';
import { blockingProblems, isServed, type Problem } from './problems.ts';
import { isFailing, readSchedules } from './schedules.ts';
import type { Reading } from './shared-reads.ts';
import { readSlowdowns } from './slowdowns.ts';
import { shorten } from './summary.ts';

const BEHIND_MS = 2 * MINUTE;
/** Fewer than this on a waitlist are a limit doing its job. */
const LONG_WAITLIST = 25;
const SHOWN_OF_A_KIND = 3;

export function readQueues({ app, readSlowly }: View): Promise<Reading<QueueInfo[]>> {
  return readSlowly('queues', () => app.queues.list());
}

function countOf({ app, readSlowly }: View, flag: 'owing' | 'diverged'): Promise<Reading<number>> {
  return readSlowly(flag, async () => totalOf(await app.counts({ [flag]: true })));
}

export async function readAttention(view: View): Promise<{ problems: Problem[]; readings: Reading<unknown>[] }> {
  const { status, now } = view;
  const [blocking, retrying, failed, schedules, limits, queues, slowdowns, owing, diverged] = await Promise.all([
    blockingProblems(view),
    readFailures(view, 'retrying'),
    readFailures(view, 'failed'),
    readSchedules(view),
    readLimits(view),
    readQueues(view),
    readSlowdowns(view),
    countOf(view, 'owing'),
    countOf(view, 'diverged'),
  ]);
  const problems = [...blocking];
  const add = (id: string, title: string, advice: Html, level: Problem['level'] = 'warning'): void =>
    void problems.push({ id, level, title, advice });
  const to = (href: string, text: string): Html => html`<a href="${href}">${text}</a>`;
  const mostOften = (failures: Failures | undefined): string => {
    const [group] = failures?.groups ?? [];
    return group ? `Most often ${group.name}: “${shorten(group.description, 140)}”.` : '';
  };

  for (const { key, data } of await view.read('selections', async () => view.inspector.selections.all<BulkAction>())) {
    if (data.phase !== 'acting' || !hasStopped(data, now)) continue;
    add(
      `stopped ${key}`,
      `A bulk action has stopped halfway: ${describeDeed(data)}.`,
      html`${to(link({ view: 'confirmation', selection: key }), 'Go on with the rest')}.`,
      'critical',
    );
  }
  const blockers = failed.value?.blocking ?? 0;
  if (diverged.value)
    add(
      'diverged',
      `${count(diverged.value, 'workflow has', 'workflows have')} diverged from the code.`,
      html`Each goes on once a worker has code that matches its stored steps. ${to(operationsLink({ diverged: 'yes' }), 'See which steps')}.`,
      'critical',
    );
  if (owing.value)
    add(
      'undos',
      `${count(owing.value, 'operation')} could not be undone.`,
      html`Mend the cause, and then ${to(operationsLink({ undos: 'yes' }), 'undo them again')}.`,
      'critical',
    );
  if (blockers > 0)
    add(
      'blocked',
      `${count(blockers, 'ordered group is', 'ordered groups are')} blocked by a failure.`,
      html`${to(link({ view: 'limits' }), 'Retry or cancel the first of each')}.`,
      'critical',
    );
  if (retrying.value?.total) {
    const amount = `${retrying.isWhole ? '' : 'At least '}${count(retrying.value.total, 'operation is', 'operations are')}`;
    add(
      'retrying',
      `${amount} failing, and will be tried again.`,
      html`${mostOften(retrying.value)} ${to(link({ view: 'failures' }), 'See why they are retrying')}.`,
    );
  }
  if (status.counts.failed > 0)
    add(
      'failed',
      `${count(status.counts.failed, 'operation has', 'operations have')} failed for good.`,
      html`${mostOften(failed.value)} ${to(link({ view: 'failures' }), 'Retry them by cause')}.`,
    );

  for (const { name, before, now: p95 } of slowdowns)
    add(
      `slow ${name}`,
      `${name} has got slow.`,
      html`The p95 of its runs is ${formatDuration(p95)}, up from ${formatDuration(before)}. ${to(link({ view: 'class', name }), 'See since when')}.`,
    );
  const behind = queues.value?.filter(
    ({ name, paused, counts, oldestDueAge }) =>
      !paused && counts.queued > 0 && isServed(status, name) && (oldestDueAge ?? 0) > BEHIND_MS,
  );
  for (const { name, oldestDueAge } of behind?.slice(0, SHOWN_OF_A_KIND) ?? [])
    add(
      `behind ${name}`,
      `The queue ${name} is ${formatDuration(oldestDueAge ?? 0)} behind.`,
      html`${to(link({ view: 'workers' }), 'See what takes the slots')}, or add a ${command('worker')}.`,
    );
  const crowded = limits.value?.filter(
    ({ kind, waiting, first }) => kind !== 'batch' && waiting >= LONG_WAITLIST && first?.state !== 'failed',
  );
  for (const usage of crowded?.slice(0, SHOWN_OF_A_KIND) ?? []) {
    const why = usage.kind === 'limit' && describeFullness(usage, now);
    add(
      `limit ${usage.key}`,
      `${count(usage.waiting, 'operation waits', 'operations wait')} under ${titleOfLimit(usage)}.`,
      html`${why && `Now ${why}.`} ${to(link({ view: 'limits', q: usage.group ?? usage.name }), 'See the limit')}.`,
    );
  }

  const [failing, paused] = [
    schedules.value?.filter((own) => isFailing(own) && !own.paused).length,
    schedules.value?.filter((own) => own.paused).length,
  ];
  if (failing)
    add(
      'failing schedules',
      `The latest run of ${count(failing, 'schedule')} went wrong.`,
      html`${to(link({ view: 'schedules', show: 'failing' }), 'See which')}.`,
    );
  if (paused)
    add(
      'paused schedules',
      `${count(paused, 'schedule is', 'schedules are')} paused.`,
      html`${to(link({ view: 'schedules', show: 'paused' }), 'See which')}. A paused schedule makes nothing until it is resumed.`,
    );
  if (status.counts.held > 0)
    add(
      'held',
      `${count(status.counts.held, 'operation is', 'operations are')} held.`,
      html`Held work runs only once someone ${to(operationsLink({ state: 'held' }), 'releases it')}.`,
    );
  return {
    problems: problems.sort((a, b) => a.level.localeCompare(b.level)),
    readings: [retrying, failed, schedules, limits, queues, owing, diverged],
  };
}
