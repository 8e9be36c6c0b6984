import { type Attention, type AttentionKind, PENDING, type Status } from '@operant/core';
import type { View } from '../view.ts';
import type { Reading } from './shared-reads.ts';

/** These keep work from running at all, so every page shows them. */
const ON_EVERY_PAGE: readonly AttentionKind[] = ['no-operator', 'no-worker', 'unknown-class', 'paused-queue'];

export function readAttention({ app, readSlowly }: View): Promise<Reading<Attention[]>> {
  return readSlowly('attention', () => app.attention());
}

export function isOnEveryPage({ kind }: Attention): boolean {
  return ON_EVERY_PAGE.includes(kind);
}

export function isServed({ workers, queues }: Status, queue: string): boolean {
  return (
    !!queues.find(({ name }) => name === queue)?.workers ||
    workers.some((worker) => worker.servesAll || worker.queues.includes(queue))
  );
}

export function pendingIn({ counts }: Pick<Status, 'counts'>): number {
  return PENDING.reduce((sum, state) => sum + counts[state], 0);
}
