/** `this.continueWith()`. One write gives the row its new payload and an empty journal, and the attempt then ends as postponed. */

import { OperantError } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { encode } from '../../base/values/codec.ts';
import { describeThrown } from '../../base/values/thrown.ts';
import { withRetries } from '../../commit/retries.ts';
import { acceptPayload, encodeDefaults } from '../../definition/payload.ts';
import type { Ending } from '../../model/endings.ts';
import { revise } from '../../model/next-row.ts';
import { DEFAULT_POLICY, internPolicy } from '../../model/policy.ts';
import { withFeatureState } from '../../model/transitions.ts';
import { unfinishedChildOf } from './children/descendants.ts';
import type { WorkflowState } from './journal/state.ts';
import { carryOver } from './messages/carry-over.ts';
import type { Replay } from './replay/replay.ts';
import { titleOf } from './replay/request.ts';
import { GO_ON, waitForEndOf, waitingFor } from './replay/suspend.ts';

/** Fails the operation if a step or a child would be left behind with nothing to await it. */
export function checkMayContinue({ run, names }: Replay): void {
  const open = names.requests.find(
    (request) => (request.type === 'step' || request.type === 'call') && request.isUnfinished,
  );
  if (!open) return;
  const message = `continueWith() was called while ${titleOf(open)} is unfinished. Await it first, or end it with this.race().`;
  run.fail(new OperantError('WRONG_STATE', message));
}

/** Resolves to the ending of the attempt. */
export async function startAfresh({ run, journal }: Replay, input: unknown): Promise<Ending> {
  const { store, retries, definition } = run;
  let payload: string;
  let defaults: string | undefined;
  try {
    const accepted = await acceptPayload(definition, input);
    [payload, defaults] = [encode('payload', accepted.value, LIMITS.payloadBytes), encodeDefaults(accepted)];
  } catch (error) {
    run.cause ??= error;
    return { kind: 'failed', error: describeThrown(error) };
  }
  // Only a child that has lost a race can be left, in its cleanup.
  const child = journal.history.children > 0 && (await withRetries(retries, () => unfinishedChildOf(store, run.row)));
  if (child) return waitingFor(run, [waitForEndOf(child)]);

  const inboxAfter = await withRetries(retries, () => carryOver(store, run.row, journal.history.taken));
  const continued = (run.row.features?.continued ?? 0) + 1;
  const { version } = definition.policy;
  await run.update((row) => {
    if (row.features?.isCanceling || row.features?.continued === continued) return undefined;
    const { state, writes } = inboxAfter(row);
    const policy = internPolicy({ ...row.policy, version, format: DEFAULT_POLICY.format });
    const next = withFeatureState(row, { ...NO_JOURNAL, ...state, continued, defaults });
    return { row: revise(next, { payload, policy, failures: 0, crashes: 0 }), writes };
  });
  return GO_ON;
}

const NO_JOURNAL: WorkflowState = {
  steps: undefined,
  stepsDone: undefined,
  undos: undefined,
  round: undefined,
  olderEvents: undefined,
  wait: undefined,
  diverged: undefined,
  erased: undefined,
};
