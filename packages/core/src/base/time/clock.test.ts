import { describe, expect, it } from 'vitest';
import { StoreClock } from './clock.ts';

describe("the store's clock", () => {
  it('is followed when it steps either way, and never run ahead of', async () => {
    let offset = 1e12;
    const clock = new StoreClock(async () => Math.floor(performance.now() + offset));
    for (const step of [0, 3_600_000, -7_200_000]) {
      offset += step;
      await clock.sync();
      const behind = -clock.now() + performance.now() + offset;
      expect(behind).toSatisfy((ms) => ms >= 0 && ms < 60_000);
    }
  });
});
