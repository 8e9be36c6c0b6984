/** What keeps work from running at all. Every page shows these. */

import { formatDuration, PENDING, type Status, UNKNOWN_TO_OPERATOR, UNKNOWN_TO_WORKER } from '@operant/core';
import { html } from 'hono/html';
import { command, count } from '../parts/format.ts';
import { actionButton } from '../parts/forms.ts';
import { operationsLink } from '../parts/links.ts';
import type { Html, View } from '../view.ts';
import { readSchedules } from './schedules.ts';

export interface Problem {
  /** Stays the same for as long as the problem lasts. */
  readonly id: string;
  readonly level: 'critical' | 'warning';
  readonly title: string;
  /** What it means, and what to do about it. */
  readonly advice: Html;
}

/** An Operator on no cron queues what is due at once, so this much later something is wrong. */
const OVERDUE_MS = 60_000;

export function hasOperator({ operators, hasCrontab }: Status): boolean {
  return operators.length > 0 || hasCrontab;
}

export function isServed({ workers }: Status, queue: string): boolean {
  return workers.some(({ servesAll, queues }) => servesAll || queues.includes(queue));
}

export function pendingIn({ counts }: Pick<Status, 'counts'>): number {
  return PENDING.reduce((sum, state) => sum + counts[state], 0);
}

export async function blockingProblems(view: View): Promise<Problem[]> {
  const [ofWorkers, ofClasses] = await Promise.all([workerProblems(view), classProblems(view)]);
  return [...operatorProblems(view), ...ofWorkers, ...ofClasses, ...pausedQueues(view)];
}

function operatorProblems({ status, now }: View): Problem[] {
  const overdue = status.nextDueAt ? now - Number(status.nextDueAt) : 0;
  if (!hasOperator(status)) {
    const effect =
      overdue > 0 ? `Work has been due for ${formatDuration(overdue)}.` : 'Nothing is queued, and no schedule ticks.';
    const advice = html`${effect} Start one with ${command('operator')}, or run ${command('queue')} from a crontab.`;
    return [{ id: 'operator', level: 'critical', title: 'No Operator is running.', advice }];
  }
  const sincePass = now - Number(status.lastPassAt);
  if (overdue < OVERDUE_MS || sincePass < OVERDUE_MS || !status.operators.some(({ cron }) => cron === null)) return [];
  const advice = html`Work has been due for ${formatDuration(overdue)}. Look at its log, and run ${command('doctor')}.`;
  return [{ id: 'stuck operator', level: 'critical', title: 'The Operator is alive, but queues nothing.', advice }];
}

async function workerProblems(view: View): Promise<Problem[]> {
  const { status } = view;
  if (status.workers.some(({ servesAll }) => servesAll)) return [];
  const { value: schedules = [] } = await readSchedules(view);
  const ofSchedules = schedules.filter(({ paused }) => !paused).map(({ queue }) => queue);
  const withWork = status.queues.filter(
    ({ counts }) => counts.scheduled + counts.queued + counts.waiting + counts.running > 0,
  );
  const paused = status.queues.filter((queue) => queue.paused).map(({ name }) => name);
  const unserved = [...new Set([...withWork.map(({ name }) => name), ...ofSchedules])].filter(
    (queue) => !isServed(status, queue) && (status.workers.length === 0 || !paused.includes(queue)),
  );
  const effectOn = (queue: string | undefined): string => {
    const own = queue === undefined ? status : status.queues.find(({ name }) => name === queue);
    const pending = own ? pendingIn(own) : 0;
    if (pending > 0) return `${count(pending, 'operation')} cannot run.`;
    const running = own?.counts.running ?? 0;
    return running > 0
      ? `${count(running, 'operation is', 'operations are')} marked as running, with no live worker.`
      : 'The ticks of schedules will not run.';
  };
  if (status.workers.length === 0 && unserved.length > 0) {
    const advice = html`${effectOn(undefined)} Start one with ${command('worker')}.`;
    return [{ id: 'workers', level: 'critical', title: 'No worker is running.', advice }];
  }
  return unserved.map((queue) => ({
    id: `unserved ${queue}`,
    level: 'critical',
    title: `No worker serves the queue ${queue}.`,
    advice: html`${effectOn(queue)} Start one with ${command('worker', '--queues', queue)}.`,
  }));
}

/** Such operations are overdue, and therefore among the first that are scheduled or queued. */
async function classProblems({ inspector, status, read }: View): Promise<Problem[]> {
  const states = (['scheduled', 'queued'] as const).filter((state) => status.counts[state] > 0);
  const unknown = await read(['unknown classes', states], async () => {
    const pages = await Promise.all(states.map((state) => inspector.scan({ state }, { firstRead: 100 }).next()));
    const roles = new Map([
      [UNKNOWN_TO_OPERATOR, 'Operator'],
      [UNKNOWN_TO_WORKER, 'worker'],
    ]);
    const rows = pages.flatMap(({ value }) => value?.rows ?? []).filter(({ reason }) => roles.has(reason ?? ''));
    return [...new Map(rows.map(({ policy, reason }) => [policy.name, roles.get(reason ?? '')]))];
  });
  return unknown.map(([name, role]) => ({
    id: `unknown ${name}`,
    level: 'critical',
    title: `No ${role} knows the class ${name}.`,
    advice: html`Deploy one that has it, or cancel <a href="${operationsLink({ name })}">its operations</a>.`,
  }));
}

function pausedQueues({ status, readOnly }: View): Problem[] {
  return status.queues
    .filter(({ paused }) => paused)
    .map((queue) => ({
      id: `paused ${queue.name}`,
      level: 'warning',
      title: `The queue ${queue.name} is paused.`,
      advice: html`It holds <a href="${operationsLink({ queue: queue.name })}">${count(pendingIn(queue), 'pending operation')}</a>.
        ${readOnly ? html`Resume it with ${command('queues', 'resume', queue.name)}.` : actionButton(`Resume ${queue.name}`, { do: 'resumeQueue', queue: queue.name }, { place: 'warning' })}`,
    }));
}
