import type { StandardSchemaV1 } from '@standard-schema/spec';
import { invalid } from '../../../base/errors.ts';
import { checkName } from '../../../base/input/checks.ts';
import { isPlainObject } from '../../../base/values/codec.ts';
import { checkSchema } from '../../../definition/schema.ts';
import type { ClassSettings } from '../../../ports/feature.ts';

/** By the name of each message that a class takes, its Standard Schema. */
export type MessageSchemas = Readonly<Record<string, StandardSchemaV1>>;

export interface MessageClassOptions<Messages = MessageSchemas> {
  /** The schema of each message that it takes. Any other name or value is refused when it is sent. */
  messages?: Messages;
}

export interface ClassWithMessages extends ClassSettings {
  readonly messages?: ReadonlyMap<string, StandardSchemaV1>;
}

export function parseMessages({ label }: ClassSettings, messages: MessageSchemas): Map<string, StandardSchemaV1> {
  if (!isPlainObject(messages) || '~standard' in messages)
    throw invalid(`messages in ${label}`, messages, 'must have a schema for each name: { approved: z.object({ … }) }.');
  for (const [name, schema] of Object.entries(messages)) {
    checkName(`The name of a message in ${label}`, name);
    checkSchema(`messages.${name} in ${label}`, schema ?? (null as never));
  }
  return new Map(Object.entries(messages));
}

/** Undefined for a class that lists no messages. Throws if it lists some, and not this one. */
export function schemaOfMessage({ label, messages }: ClassWithMessages, name: string): StandardSchemaV1 | undefined {
  if (!messages || messages.has(name)) return messages?.get(name);
  throw invalid('The name of the message', name, `${label} takes only these: ${[...messages.keys()].join(', ')}.`);
}
