import { cancel, end } from '../src/model/end.ts';
import { DEFAULT_POLICY } from '../src/model/policy.ts';
import { awaitPermit, claim, create, enqueue, hold } from '../src/model/transitions.ts';

export const ERROR = { name: 'Error', message: 'It broke.' };

/** An operation that was created at 1, is due at 5, was queued in the job 'j' at 50, started at 60 and ended at 70. */
export function sampleRow({ state = 'scheduled', policy = {}, features = null } = {}) {
  const draft = { policy: { ...DEFAULT_POLICY, name: 'a', backoff: 10, ...policy }, payload: '', tags: [], features };
  const scheduled = create({ ...draft, when: { at: 5 } }, 1);
  const queued = enqueue(scheduled, 'j', 50);
  const running = claim(queued, 'j', 'L', 60);
  return {
    scheduled,
    queued,
    running,
    waiting: awaitPermit(queued, 'permit'),
    held: hold(scheduled),
    finished: end(running, { kind: 'finished', result: null, reason: null }, 70),
    failed: end(running, { kind: 'failed', error: ERROR }, 70),
    canceled: cancel(running, 70),
  }[state];
}
