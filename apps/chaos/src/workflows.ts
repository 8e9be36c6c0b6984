/** The workflows of the chaos run: their classes, their producer and their audit. Their kinds of log entry begin with `flow:`. */

import { type App, Operation, operation } from 'operant';
import { insist } from './insist.ts';
import type { LogEntry } from './log.ts';
import { note } from './log.ts';

const MESSAGES = ['first', 'second'];
export const PARTS = 3;

/** A third of them fail at their end, and must then be undone. */
export const mustFail = (n: number): boolean => n % 3 === 0;

@operation({ name: 'chaos.part' })
export class FlowPart extends Operation<{ n: number; part: number }> {
  run(): number {
    note('flow:part', this.payload.n, this.attempt, `${this.payload.part}=${this.id}`);
    return this.payload.part;
  }
}

@operation({ name: 'chaos.flow', backoff: '50ms' })
export class Flow extends Operation<number> {
  async run(): Promise<void> {
    const n = this.payload;
    const undoable = (name: string): Promise<string> =>
      this.step(name, () => name, { undo: (result) => note('flow:undo', n, this.attempt, result) });
    await undoable('reserve');
    const received = [await this.receive('item'), await this.receive('item')];
    const items = Array.from({ length: PARTS }, (_, part) => ({ payload: { n, part } }));
    const outcomes = await this.callMany('parts', FlowPart, items);
    await undoable('charge');
    await this.sleep('pause', '50ms');
    const surplus = await this.receive('item', { timeout: 0 });
    const parts = outcomes.map((outcome) => outcome.status === 'fulfilled' && outcome.value);
    note('flow:end', n, this.attempt, JSON.stringify([received, surplus, parts]));
    if (mustFail(n)) this.fail();
  }

  onFailure(): void {
    note('flow:failure', this.payload, this.attempt);
  }
}

/** Each message is sent twice under one id, as a webhook may be. */
export async function produceFlow(app: App, n: number): Promise<void> {
  const { id } = await insist(() => app.dispatch(Flow, n, { id: `flow-${n}` }));
  for (const message of MESSAGES.flatMap((own) => [own, own]))
    await insist(() => app.send(id, 'item', message, { id: message }));
}

/** Each of these must be 0. */
export interface FlowAudit {
  /** Workflows that did not end with each of their messages once, in order, and their children's results. */
  wrongAnswers: number;
  childrenMadeTwice: number;
  /** Workflows whose undos and `onFailure` were skipped, out of order, or done without a failure. */
  wrongCleanups: number;
}

export function auditFlows(entries: readonly LogEntry[], count: number): FlowAudit {
  const byFlow = Array.from({ length: count }, (): LogEntry[] => []);
  for (const entry of entries) if (entry.kind.startsWith('flow:')) byFlow[entry.n]?.push(entry);
  const expected = JSON.stringify([MESSAGES, undefined, [...Array(PARTS).keys()]]);
  const found: FlowAudit = { wrongAnswers: 0, childrenMadeTwice: 0, wrongCleanups: 0 };
  for (const [n, own] of byFlow.entries()) {
    // A crash may repeat any of these, so each counts from its first time.
    const distinct = (...kinds: string[]): string[] => [
      ...new Set(own.filter(({ kind }) => kinds.includes(kind)).map(({ kind, detail }) => detail || kind)),
    ];
    if (distinct('flow:end').join() !== expected) found.wrongAnswers++;
    found.childrenMadeTwice += Math.max(0, distinct('flow:part').length - PARTS);
    if (distinct('flow:undo', 'flow:failure').join() !== (mustFail(n) ? 'charge,reserve,flow:failure' : ''))
      found.wrongCleanups++;
  }
  return found;
}
