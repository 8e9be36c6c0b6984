import fc from 'fast-check';
import { expect, it } from 'vitest';
import { LocalTime } from './local-time.ts';

const NOW = Date.parse('2027-01-03T12:00Z');
const newYork = LocalTime.in('America/New_York');

it.each([
  ['2027-01-03 09:00', '2027-01-03T14:00Z'],
  [' 2027/1/3  9:00 PM ', '2027-01-04T02:00Z'],
  ['2027-07-03T09:00', '2027-07-03T13:00Z'],
  ['2027-01-03', '2027-01-03T05:00Z'],
  ['2027-11-07 01:30', '2027-11-07T05:30Z'],
  ['2027-01-03T09:00+01:00', '2027-01-03T08:00Z'],
  ['2H ago', '2027-01-03T10:00Z'],
])('reads %j', (text, time) => expect(newYork.parse('when', text, NOW)).toBe(Date.parse(time)));

it.each([
  ['2027-02-30 09:00', 'no such day'],
  ['2027-03-14 02:30', 'skip that time'],
  ['03/01/2027', 'such as 2027-01-03 07:00'],
])('refuses %j', (text, cause) => expect(() => newYork.parse('when', text, NOW)).toThrow(cause));

it('puts the edges of days at the first moment of each, in every zone', () => {
  const zones = fc.constantFrom(...Intl.supportedValuesOf('timeZone'));
  fc.assert(
    fc.property(zones, fc.integer({ min: NOW, max: NOW + 3e10 }), (zone, time) => {
      const local = LocalTime.in(zone);
      const edges = local.edges(time, 86_400_000, 30);
      expect([edges[0] <= time, time < edges[1]]).toEqual([true, true]);
      for (const edge of edges) expect(local.stamp(edge - 1, 'day')).not.toBe(local.stamp(edge, 'day'));
    }),
  );
});
