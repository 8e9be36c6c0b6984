import fc from 'fast-check';
import { expect, it } from 'vitest';
import { sampleRow } from '../../test/sample-row.ts';
import { revise } from '../model/next-row.ts';
import { STATES } from '../model/row.ts';
import { keepsTerms, termsOf } from '../model/terms.ts';
import { ATTEMPT_END, HEAD_END, SEPARATOR } from '../ports/storage.ts';
import {
  changesOnlyFront,
  contentsOf,
  decodeRow,
  detailsOf,
  encodeBody,
  encodeFront,
  encodeHead,
  IN_HEAD,
  isLongContents,
  isLongDetails,
} from './row-text.ts';

const text = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.constant('\t\n\x1a\x1c\x1e\x1f'),
  fc.constant('long'.repeat(600)),
);
const value = text.map((given) => JSON.stringify(given));
const maybe = (arbitrary) => fc.option(arbitrary, { freq: 2 });
const changes = fc.record(
  {
    payload: value,
    result: maybe(value),
    progress: maybe(value),
    reason: maybe(text.map((given) => given.slice(0, 200))),
    tags: fc.array(fc.constantFrom('a', 'ü "b"'), { minLength: 1 }),
    features: maybe(
      fc.record(
        { key: text, lane: fc.constant('l'), spared: fc.constant(true) },
        { requiredKeys: [], noNullPrototype: true },
      ),
    ),
    failures: fc.nat(2),
    shouldRunAt: fc.integer({ min: 0, max: 253_402_214_400_000 }),
  },
  { requiredKeys: [] },
);
const stored = (row, made) => revise(row, { ...made, token: 't'.repeat(12) });
const state = fc.constantFrom(...STATES);

it('reads every row back as it was written', () => {
  const property = fc.property(state, changes, (own, made) => {
    const row = stored(sampleRow({ state: own }), { ...made, errors: [] });
    const [contents, details] = [contentsOf(row), detailsOf(row)];
    const whole = encodeHead(row, details) + HEAD_END + encodeBody(row, contents, IN_HEAD);
    const long = {
      contents: isLongContents(contents) ? contents : undefined,
      details: isLongDetails(details) ? details : undefined,
    };
    expect(decodeRow(row.id, whole, long)).toEqual(row);
    expect([whole, contents, details].join('')).not.toContain(SEPARATOR);
  });
  fc.assert(property);
});

it('takes a short cut only where the long way gives the same head and terms', () => {
  const few = changes.map((made) => Object.fromEntries(Object.entries(made).slice(0, 1)));
  const property = fc.property(changes, state, few, (common, next, made) => {
    const before = stored(sampleRow({ state: 'running' }), common);
    const { finishedAt, lease } = sampleRow({ state: next });
    const after = stored(before, { state: next, finishedAt, lease, ...made });
    const [old, head] = [before, after].map((row) => encodeHead(row, detailsOf(row)));
    if (changesOnlyFront(before, after)) expect(encodeFront(after) + old.split(ATTEMPT_END)[1]).toBe(head);
    if (keepsTerms(before, after)) expect(termsOf(after)).toEqual(termsOf(before));
  });
  fc.assert(property, { numRuns: 500 });
});
