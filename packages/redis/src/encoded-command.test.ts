import fc from 'fast-check';
import { Command } from 'ioredis';
import { expect, it } from 'vitest';
import { EncodedCommand, encodeArguments } from './encoded-command.ts';

it('writes the same bytes as ioredis does', () => {
  const text = fc.oneof(fc.string({ maxLength: 400, size: 'max' }), fc.string({ unit: 'binary' }));
  const property = fc.property(text, fc.array(fc.oneof(text, fc.integer())), (key, values) => {
    const own = new EncodedCommand('hmget', [key], encodeArguments(values)).toWritable();
    expect(own).toEqual(Buffer.from(new Command('hmget', [key, ...values]).toWritable({})));
  });
  fc.assert(property);
});
