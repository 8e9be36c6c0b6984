import type { ClassStats } from '@operant/core';
import type { View } from '../view.ts';

/** A class whose p95 in the last five minutes is far above that of the day before. */
export interface Slowdown {
  readonly name: string;
  readonly of: 'run' | 'wait';
  readonly before: number;
  readonly now: number;
}

const LEAST_ATTEMPTS = 10;
const LEAST_FACTOR = 2;
/** A smaller rise is noise, however large its factor. */
const LEAST_RISE_MS = { run: 100, wait: 5000 };

export async function readSlowdowns({ app, readSlowly }: View): Promise<Slowdown[]> {
  const { value = [] } = await readSlowly('slowdowns', async () => {
    const [recent, earlier] = await Promise.all([
      app.stats({ from: '5m ago' }),
      app.stats({ from: '1d ago', to: '15m ago' }),
    ]);
    // An app that has only just started has nothing older to compare with.
    const usual = [...earlier, ...(await app.stats({ from: '20m ago', to: '5m ago' }))];
    const hasEnough = ({ attempts }: ClassStats): boolean => attempts >= LEAST_ATTEMPTS;
    return recent.filter(hasEnough).flatMap(({ name, ...own }) =>
      (['run', 'wait'] as const).flatMap((of): Slowdown[] => {
        const [before, now] = [
          usual.find((other) => other.name === name && hasEnough(other))?.[of].p95 ?? Infinity,
          own[of].p95 ?? 0,
        ];
        return now >= before * LEAST_FACTOR && now - before >= LEAST_RISE_MS[of] ? [{ name, of, before, now }] : [];
      }),
    );
  });
  return value;
}
