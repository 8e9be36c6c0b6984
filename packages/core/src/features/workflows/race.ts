import { minBy, pull } from 'es-toolkit';
import { invalid, OperantError, show } from '../../base/errors.ts';
import { isPlainObject } from '../../base/values/codec.ts';
import type { Task } from './replay/task.ts';
import { taskOf } from './replay/task.ts';

/** What `this.race` gives: the name of the member that was answered first, and its value. */
export type Winner<Members> = {
  [Name in keyof Members]-?: { name: `${Name & (string | number)}`; value: Awaited<Members[Name]> };
}[keyof Members];

/** `this.race()`. Answers are given one at a time, so the losers are closed before any of them can be answered. */
export function race(members: Record<string, unknown>): Promise<{ name: string; value: unknown }> {
  const entries = tasksIn(members);
  const follower = { hasLost: false };
  return new Promise((resolve, reject) => {
    const decide = ({ name, task: winner }: (typeof entries)[number]): void => {
      follower.hasLost = true;
      for (const { task, listener } of listening) {
        pull(task.listeners, [listener]);
        if (task !== winner) task.close();
      }
      winner.promise.observe((value) => resolve({ name, value }), reject);
    };
    const listening = entries.map((entry) => ({ task: entry.task, listener: (): void => decide(entry) }));
    for (const { task, listener } of listening) {
      task.promise.follow(follower);
      task.listeners.push(listener);
    }
    const first = minBy(entries, ({ task }) => task.settledIn ?? Infinity);
    if (first?.task.isSettled) decide(first);
  });
}

function tasksIn(members: Record<string, unknown>): { name: string; task: Task }[] {
  if (!isPlainObject(members) || Object.keys(members).length === 0)
    throw invalid(
      'The argument of race()',
      Array.isArray(members) ? [] : members,
      "must name its members: { paid: this.receive('paid'), late: this.sleep('late', '3d') }.",
    );
  return Object.entries(members).map(([name, member]) => {
    const task = taskOf(member);
    if (task && task.type !== 'patch' && !task.isClosed) return { name, task };
    const problem = task?.isClosed
      ? 'has lost an earlier race and was closed. Begin it anew, under another name.'
      : 'must come straight from this.step, sleep, receive, call or callMany, with no await, then() or async function around it. Put other work into a step.';
    throw new OperantError('INVALID_ARGUMENT', `The member ${show(name)} of race() ${problem}`);
  });
}
