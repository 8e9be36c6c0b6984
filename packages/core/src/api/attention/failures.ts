/** Operations that have gone wrong, or that a person has stopped. */

import { isNotNil, maxBy, minBy } from 'es-toolkit';
import { rowsOf } from '../../jobs/row-pages.ts';
import { isRetrying, listedAt, type Row, type State, waitOf } from '../../model/row.ts';
import { idInTerm, type Lookup, wholeLookup } from '../../model/terms.ts';
import { MOST_COUNTED } from '../../ports/store.ts';
import { NEVER } from '../../store/merge-lanes.ts';
import { amount, command, type Found, type Survey } from './item.ts';

/** This many rows of a lookup are read. The others are only counted. */
const SAMPLE = 200;
const CLASSES_NAMED = 3;

/** The operations that an index of terms lists. */
interface Indexed extends Pick<Found, 'kind' | 'remedy'> {
  readonly filter: Pick<Lookup, 'diverged' | 'owing' | 'blocking' | 'retrying'>;
  /** What follows their number, in the singular and the plural. */
  readonly says: readonly [string, string];
  since(row: Row): number | undefined;
  /** For an index that lists more than are meant. */
  test?(row: Row): boolean;
}

const INDEXED: readonly Indexed[] = [
  {
    kind: 'diverged',
    filter: { diverged: true },
    says: ['workflow has diverged from the code', 'workflows have diverged from the code'],
    remedy: `See them with ${command('list', '--diverged')}. Deploy code that matches their stored steps, or run ${command('proceed', 'ID')} or ${command('retry', 'ID', '--from', 'STEP')}.`,
    since: ({ features }) => features?.diverged?.since,
  },
  {
    kind: 'owed-undo',
    filter: { owing: true },
    says: ['operation could not be undone', 'operations could not be undone'],
    remedy: `See them with ${command('list', '--owing')}. Mend the cause and run ${command('undo', 'ID')}, or undo it yourself and add --by-hand.`,
    since: listedAt,
  },
  {
    kind: 'blocked-group',
    filter: { blocking: true },
    says: ['ordered group is blocked by a failure', 'ordered groups are blocked by a failure'],
    remedy: `Retry or cancel the first of each: ${command('list', '--blocking')} shows them.`,
    since: listedAt,
  },
  {
    kind: 'retrying',
    filter: { retrying: true },
    says: ['operation is failing, and will be tried again', 'operations are failing, and will be tried again'],
    remedy: `See why with ${command('list', '--retrying')}, and mend the cause before their tries are spent.`,
    since: (row) => (waitOf(row)?.error ?? row.errors.at(-row.failures) ?? row.errors[0])?.at,
    test: isRetrying,
  },
];

export async function failures(survey: Survey): Promise<Found[]> {
  const all = await Promise.all([
    ...INDEXED.map((indexed) => lookUp(survey, indexed)),
    inState(
      survey,
      'failed',
      ['operation has failed for good', 'operations have failed for good'],
      `See them with ${command('list', '--state', 'failed')}. Retry those that are still to run, and delete the others, such as a child whose parent has done without it.`,
    ),
    inState(
      survey,
      'held',
      ['operation is held', 'operations are held'],
      `Held work runs only after ${command('unhold', 'ID')}.`,
    ),
  ]);
  return all.flat();
}

async function lookUp(
  { store: { driver } }: Survey,
  { kind, filter, says, remedy, since, test }: Indexed,
): Promise<Found[]> {
  const range = wholeLookup(filter, SAMPLE);
  const [terms = []] = await driver.terms([range]);
  const sample: Row[] = [];
  for await (const rows of rowsOf(driver, terms.map(idInTerm), 'skimmed')) sample.push(...rows.filter(test ?? Boolean));
  const listed = terms.length < SAMPLE ? terms.length : await driver.reader.countTerms(range);
  const [count, isLowerBound] = [listed - terms.length + sample.length, listed === MOST_COUNTED];
  if (count <= 0) return [];
  // A skimmed row has only its last error. The one that has failed most often is likely to have begun first.
  const worst = filter.retrying && maxBy(sample, (row) => row.failures);
  const whole = worst ? await driver.read([worst.id]) : [];
  const oldest = minBy([...sample, ...whole.filter(isNotNil)], (row) => since(row) ?? Infinity);
  const message = `${amount(count, ...says, isLowerBound)}.${oldest ? ` See ${oldest.policy.name} (${oldest.id}).` : ''}`;
  return [{ kind, message, remedy, count, isLowerBound, since: oldest && since(oldest), filter }];
}

async function inState(
  { store, status }: Survey,
  state: Extract<State, 'failed' | 'held'>,
  says: readonly [string, string],
  remedy: string,
): Promise<Found[]> {
  const count = status.counts[state];
  if (count === 0) return [];
  const { reader } = store.driver;
  const firsts = await reader.firsts(state, await reader.lanesOf(state), NEVER);
  const classes = status.classes
    .filter(({ counts }) => counts[state] > 0)
    .sort((a, b) => b.counts[state] - a.counts[state]);
  const named = classes
    .slice(0, CLASSES_NAMED)
    .map(({ name, counts }) => `${counts[state].toLocaleString('en')} of ${name}`);
  const message = `${amount(count, ...says)}. That is ${named.join(', ')}${classes.length > CLASSES_NAMED ? ', and others' : ''}.`;
  return [
    { kind: state, message, remedy, count, since: minBy(firsts, ({ first }) => first.at)?.first.at, filter: { state } },
  ];
}
