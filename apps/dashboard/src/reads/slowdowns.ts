import type { App, Figures } from '@operant/core';
import type { View } from '../view.ts';

/** A class whose runs take much longer now than they did. The times are p95s. */
export interface Slowdown {
  readonly name: string;
  readonly before: number;
  readonly now: number;
}

const LEAST_ATTEMPTS = 10;
const LEAST_FACTOR = 2;
/** A smaller rise is noise, however large its factor. */
const LEAST_RISE_MS = 100;

export async function readSlowdowns({ app, readSlowly }: View): Promise<Slowdown[]> {
  return (await readSlowly('slowdowns', () => findSlowdowns(app))).value ?? [];
}

async function findSlowdowns(app: App): Promise<Slowdown[]> {
  const [recent, day] = await Promise.all([
    app.stats({ from: '15m ago', step: '30s' }),
    app.stats({ from: '1d ago', to: '25m ago' }),
  ]);
  return recent.flatMap(({ name, series = [] }) => {
    // A class that has only just begun to run is compared with its first attempts.
    const usual = day.filter((own) => own.name === name && own.attempts >= LEAST_ATTEMPTS);
    const before = Math.max(...p95sOfFirstAttempts(usual.length > 0 ? usual : series));
    const now = Math.min(...p95sOfFirstAttempts(series.toReversed()));
    const isSlower = Number.isFinite(before + now) && now >= before * LEAST_FACTOR && now - before >= LEAST_RISE_MS;
    return isSlower ? [{ name, before, now }] : [];
  });
}

/** Of as few spans, from the first on, as have enough attempts together. So a slowdown stops showing as soon as runs are quick again. */
function p95sOfFirstAttempts(spans: readonly Figures[]): number[] {
  const p95s: number[] = [];
  let attempts = 0;
  for (const span of spans) {
    if (span.run.p95 !== null) p95s.push(span.run.p95);
    attempts += span.attempts;
    if (attempts >= LEAST_ATTEMPTS) return p95s;
  }
  return [];
}
