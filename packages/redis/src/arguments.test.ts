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

it('writes a repeated field as it writes any other', () => {
  const property = fc.property(fc.array(fc.constantFrom('', 'a', 'é€', 'b'.repeat(100))), (texts) => {
    const [out, previous] = [new Arguments(), { text: '', bytes: undefined }];
    out.open();
    for (const text of texts) out.repeatedField(text, previous);
    out.close();
    const expected = new Command('echo', [texts.map((text) => `${text}\t`).join('')]).toWritable();
    expect(`${out.seal()(new CommandHead('echo', [])).toWritable()}`).toBe(expected);
  });
  fc.assert(property);
});
