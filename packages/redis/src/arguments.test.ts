import fc from 'fast-check';
import { Command } from 'ioredis';
import { expect, it } from 'vitest';
import { Arguments, CommandHead } from './arguments.ts';

it('writes the same bytes as ioredis does', () => {
  const long = fc
    .tuple(fc.string({ unit: 'binary', maxLength: 3 }), fc.constantFrom(9, 10, 99, 100, 999, 1000, 300_000))
    .map(([text, count]) => text.repeat(count));
  const value = fc.oneof(
    fc.string(),
    fc.string({ unit: 'binary' }),
    fc.integer(),
    fc.maxSafeInteger(),
    fc.nat(1001),
    long,
  );
  const property = fc.property(fc.array(value), (values) => {
    const written = Arguments.of(values)
      .seal()(new CommandHead('hmget', ['kéy']))
      .toWritable();
    const expected = new Command('hmget', ['kéy', ...values]).toWritable();
    expect(written.equals(Buffer.from(expected))).toBe(true);
  });
  fc.assert(property);
});
