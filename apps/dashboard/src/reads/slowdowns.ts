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

/** The latest figures are of as short a time as has enough attempts, so that a slowdown which is over soon stops showing. */
async function findSlowdowns(app: App): Promise<Slowdown[]> {
  const [minute, quarter, day] = await Promise.all([
    app.stats({ from: '1m ago' }),
    app.stats({ from: '15m ago', step: '1m' }),
    app.stats({ from: '1d ago', to: '25m ago' }),
  ]);
  const p95Of = (figures: Figures | undefined): number | undefined =>
    figures && figures.attempts >= LEAST_ATTEMPTS ? (figures.run.p95 ?? undefined) : undefined;
  return quarter.flatMap(({ name, series = [], ...own }) => {
    const [latest, usual] = [minute, day].map((all) => p95Of(all.find((other) => other.name === name)));
    // A class that has only just begun to run is compared with its first minute.
    const [before = Infinity, now = 0] = [
      usual ?? series.map(p95Of).find((ms) => ms !== undefined),
      latest ?? p95Of(own),
    ];
    return now >= before * LEAST_FACTOR && now - before >= LEAST_RISE_MS ? [{ name, before, now }] : [];
  });
}
