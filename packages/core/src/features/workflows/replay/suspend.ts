/** The endings with which an attempt leaves `run()` where it stands. */

import { clamp, minBy, uniq } from 'es-toolkit';
import { MINUTE, SECOND } from '../../../base/time/duration.ts';
import { NOW } from '../../../base/time/when.ts';
import { clip } from '../../../base/values/text.ts';
import type { RunHandle } from '../../../execution/run-handle.ts';
import type { Postponed } from '../../../model/endings.ts';
import type { ChildWait, Wait } from '../../../model/feature-state.ts';
import type { Row } from '../../../model/row.ts';
import { referenceTo } from '../../../model/row.ts';
import type { Divergence } from './unmet.ts';

const SUBJECTS_SHOWN = 3;
/** A diverged operation is replayed again after a quarter of the time that it has been so, within these bounds. */
const [SOONEST_RECHECK, LATEST_RECHECK] = [SECOND, 5 * MINUTE];

/** What one wait adds to the row of a suspended operation. */
export interface WaitPart {
  /** Goes on from "Waiting for". */
  readonly subject: string;
  readonly until?: number | undefined;
  readonly message?: string;
  readonly children?: ChildWait;
  readonly error?: Wait['error'];
}

/** Has some worker go on with the operation at once. */
export const GO_ON: Postponed = { kind: 'postponed', until: NOW, isResumed: true };

/** Has the operation wait until one of these is over. */
export function waitingFor(run: RunHandle, parts: readonly WaitPart[]): Postponed {
  const names = uniq(parts.flatMap(({ message }) => message ?? []));
  const children = parts.flatMap((part) => part.children ?? []);
  const wait: Wait = {
    since: run.store.clock.now(),
    until: earliestEnd(parts),
    messages: names.length > 0 ? { names, seen: run.row.features?.inbox?.length ?? 0 } : undefined,
    children: children.length > 0 ? children : undefined,
    error: parts.find(({ error }) => error)?.error,
  };
  const subjects = uniq(parts.map(({ subject }) => subject));
  const more = subjects.length > SUBJECTS_SHOWN ? `, and for ${subjects.length - SUBJECTS_SHOWN} more` : '';
  const reason = `Waiting for ${subjects.slice(0, SUBJECTS_SHOWN).join(', and for ')}${more}.`;
  return { kind: 'postponed', until: NOW, reason, wait };
}

/** Has the operation wait for code that matches its journal. */
export function waitingForCode(run: RunHandle, { problem }: Divergence): Postponed {
  const now = run.store.clock.now();
  const earlier = run.row.features?.diverged;
  const diverged = { since: earlier?.since ?? now, problem: clip(problem) };
  if (earlier?.problem !== diverged.problem) run.logger.warn(`It has diverged from the code. ${problem}`);
  const until = now + Math.round(clamp((now - diverged.since) / 4, SOONEST_RECHECK, LATEST_RECHECK));
  return { kind: 'postponed', until: NOW, wait: { since: now, until }, diverged };
}

export function earliestEnd(parts: readonly WaitPart[]): number | undefined {
  return minBy(parts, ({ until = Infinity }) => until)?.until;
}

/** A wait for one operation that belongs to no open call, and so needs no list from the journal. */
export function waitForEndOf(other: Row): WaitPart {
  return { subject: `its child ${other.id} to end first`, children: { name: '', left: 1, last: referenceTo(other) } };
}
