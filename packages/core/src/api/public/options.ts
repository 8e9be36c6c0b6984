import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { CoreClassOptions } from '../../definition/definition.ts';
import type { Output } from '../../definition/operation-class.ts';
import type { KeyClassOptions } from '../../features/keys/index.ts';
import type { RecurrenceOptions } from '../../features/recurring/index.ts';
import type { VersionOptions } from '../../features/versions/index.ts';
import type { WindowClassOptions } from '../../features/windows/index.ts';
import type { MessageClassOptions, MessageSchemas } from '../../features/workflows/index.ts';

/** What the functions among the options get. Without a schema, they state its type themselves. */
// biome-ignore lint/suspicious/noExplicitAny: the decorator cannot see the class's plain payload type.
type Given<Schema> = [Schema] extends [undefined] ? any : Output<NoInfer<Schema>>;

/** The options of `@operation`: the core's, and those of each feature that has some. */
export interface OperationOptions<Schema = StandardSchemaV1, Messages = MessageSchemas>
  extends CoreClassOptions<Schema, Given<Schema>>,
    VersionOptions,
    WindowClassOptions,
    KeyClassOptions<Given<Schema>>,
    MessageClassOptions<Messages>,
    RecurrenceOptions {}
