import { describe, expect, it } from 'vitest';
import { sampleRow } from '../../../test/sample-row.ts';
import { cronOf } from '../../base/time/cron.ts';
import { revise } from '../../model/next-row.ts';
import { cancelAsMissed, expiringWhenLate, ticksDue } from './ticks.ts';

describe('ticks', () => {
  it.each([
    ['last', 210, [3], 4],
    ['all', 210, [0, 1, 2, 3], 4],
    ['skip', 210, [], 4],
    ['skip', 181, [3], 4],
    ['last', 1_000_000, [16_666], 16_667],
  ])('that were missed are dealt with as %s says, %i minutes on', (missed, minutes, hours, next) => {
    const due = ticksDue(cronOf({ cron: '@hourly', timezone: 'UTC' }), missed, 0, minutes * 60_000, 100);
    expect(due).toEqual({ ticks: hours.map((hour) => hour * 3_600_000), next: next * 3_600_000 });
  });
});

describe("a tick's operation that no worker serves", () => {
  it.each([
    ['scheduled', {}, 'canceled'],
    ['queued', {}, 'canceled'],
    ['scheduled', { shouldRunAt: 101 }, undefined],
    ['scheduled', { attempts: 1 }, undefined],
    ['held', {}, undefined],
    ['finished', {}, undefined],
  ])('in the state %s with %j becomes %s at the next tick', (state, changes, expected) => {
    expect(cancelAsMissed(revise(sampleRow({ state }), changes), 100)?.state).toBe(expected);
  });

  it.each([
    [null, 90_005],
    [{ expires: { delay: 10 } }, 15],
    [{ expires: { delay: 3_600_000 } }, 90_005],
  ])("under missed: 'skip' with the state %j expires at %i", (features, deadline) => {
    expect(expiringWhenLate(sampleRow({ features })).features.deadline).toBe(deadline);
  });
});
