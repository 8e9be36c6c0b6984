import { groupBy, range } from 'es-toolkit';
import { nextTurn } from '../../base/async/waiting.ts';
import { invalid } from '../../base/errors.ts';
import { checkInteger, checkKeys, checkQueue } from '../../base/input/checks.ts';
import { type Duration, parseDuration } from '../../base/time/duration.ts';
import { parseBound, type When } from '../../base/time/when.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import type { OperationClass } from '../../definition/operation-class.ts';
import type { Registry } from '../../definition/registry.ts';
import type { Mark } from '../../ports/store.ts';
import { REPORT, type Tally } from './entries.ts';
import { planRange, type Range, type Span } from './range.ts';
import type { Percentiles } from './sketch.ts';
import { Sum } from './sum.ts';

export interface StatsOptions {
  /** A class, or its name. */
  name?: OperationClass | string;
  queue?: string;
  /** A time, or one such as `'1h ago'`. Figures are kept for 31 days. */
  from: When;
  /** Default: now. */
  to?: When;
  /** Adds a series, with a point for each span of this length. */
  step?: Duration;
}

export interface Figures {
  /** How many operations ended so. */
  readonly finished: number;
  readonly failed: number;
  /** How many attempts ended, and how many of those threw or timed out. */
  readonly attempts: number;
  readonly errors: number;
  /** How long those attempts ran. */
  readonly run: Percentiles;
  /** How long they had been due when they started. */
  readonly wait: Percentiles;
}

export interface StatsPoint extends Figures {
  /** When its span begins. */
  readonly at: Date;
}

export interface ClassStats extends Figures {
  readonly name: string;
  /** The range that the figures are of: the one asked for, widened to the steps in which they are kept. */
  readonly from: Date;
  readonly to: Date;
  /** In milliseconds, and likewise rounded up. */
  readonly step?: number;
  readonly series?: StatsPoint[];
}

const TALLIES_AT_ONCE = 1000;
const MOST_READS = 5;

/** By name. `seriesHasTimes` is false for a caller that only draws the counts, since merging the times is most of the work. */
export async function queryStats(
  store: StoreGateway,
  registry: Registry,
  options: StatsOptions,
  seriesHasTimes = true,
): Promise<ClassStats[]> {
  checkKeys('stats()', options, ['from', 'to', 'step', 'name', 'queue']);
  const now = store.clock.now();
  const [from, to] = [parseBound('from', options.from, now), parseBound('to', options.to ?? 'now', now)];
  if (from > to) throw invalid('from', options.from, "must be before to. For the past, write '1h ago'.");
  const asked = options.step === undefined ? undefined : parseDuration('step', options.step);
  if (asked !== undefined) checkInteger('step, in milliseconds,', asked, 1, Infinity);
  const names = options.name === undefined ? undefined : await registry.namesOf(options.name);
  const queue = options.queue === undefined ? undefined : checkQueue('queue', options.queue);

  const plan = planRange({ from, to, step: asked }, now);
  const isWanted = ([at, ownQueue, name]: Tally): boolean =>
    at >= plan.from && at < plan.to && ownQueue === (queue ?? ownQueue) && (names?.includes(name) ?? true);
  const byClass = new Map<string, Tally[]>();
  for (const tally of await readTallies(store, plan, isWanted)) {
    const name = registry.find(tally[2])?.policy.name ?? tally[2];
    byClass.get(name)?.push(tally) ?? byClass.set(name, [tally]);
  }
  const all: ClassStats[] = [];
  for (const [name, tallies] of [...byClass].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const series = plan.step ? { step: plan.step, series: seriesOf(tallies, plan, plan.step, seriesHasTimes) } : {};
    all.push({ name, from: new Date(plan.from), to: new Date(plan.to), ...figuresOf(Sum.of(tallies)), ...series });
    await nextTurn();
  }
  return all;
}

/** A report that is folded between the two reads would count twice, so then they are made again. */
async function readTallies(
  store: StoreGateway,
  { spans }: Range,
  isWanted: (tally: Tally) => boolean,
): Promise<Tally[]> {
  for (let reads = 1; ; reads++) {
    const reports = await store.all<Tally[]>(REPORT);
    const folded = await Promise.all(spans.map((span) => readSpan(store, span, isWanted)));
    const left = await Promise.all(reports.map(({ key }) => store.entry<Tally[]>(REPORT, key)));
    if (reads === MOST_READS || !left.includes(undefined))
      return [...folded.flat(), ...left.flatMap((report) => report?.data.filter(isWanted) ?? [])];
  }
}

async function readSpan(store: StoreGateway, span: Span, isWanted: (tally: Tally) => boolean): Promise<Tally[]> {
  const tallies: Tally[] = [];
  for (let after: Mark | undefined = { at: span.from, key: '' }; after; ) {
    const page = await store.driver.scan(span.tier.kind, { after, until: span.to - 1, limit: TALLIES_AT_ONCE });
    tallies.push(...page.entries.map(({ data }) => data as Tally).filter(isWanted));
    after = page.next;
  }
  return tallies;
}

function seriesOf(tallies: readonly Tally[], { from, to }: Range, step: number, withTimes: boolean): StatsPoint[] {
  const byPoint = groupBy(tallies, ([at]) => Math.floor((at - from) / step));
  return range(Math.ceil((to - from) / step)).map((index) => ({
    at: new Date(from + index * step),
    ...figuresOf(Sum.of(byPoint[index] ?? [], withTimes)),
  }));
}

function figuresOf({ finished, failed, errors, run, wait }: Sum): Figures {
  return { finished, failed, attempts: run.count, errors, run: run.percentiles(), wait: wait.percentiles() };
}
