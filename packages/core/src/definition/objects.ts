import { OperantError } from '../base/errors.ts';
import type { Definition } from './definition.ts';
import type { OperationClass } from './operation-class.ts';

/** A class that declares which objects it accepts, and how one becomes its payload. */
export type AcceptingClass = OperationClass & {
  readonly accepts: readonly (abstract new (...args: never[]) => unknown)[];
  toPayload(object: never): unknown;
};

export type AcceptedBy<C extends AcceptingClass> = Parameters<C['toPayload']>[0] & InstanceType<C['accepts'][number]>;

/** The object is never shown in an error: it may be a whole database row. */
export function payloadFor({ Class, label }: Definition, object: unknown): unknown {
  const accepting = Class as AcceptingClass;
  if (!Array.isArray(accepting.accepts) || typeof accepting.toPayload !== 'function') {
    const message = `${label} accepts no objects. Give it "static accepts = [User]" and "static toPayload(user)".`;
    throw new OperantError('INVALID_CLASS', message);
  }
  if (accepting.accepts.some((Accepted) => object instanceof Accepted)) return accepting.toPayload(object as never);
  const given =
    typeof object === 'object' && object !== null
      ? `an instance of ${object.constructor?.name}`
      : `${object === null ? null : typeof object}`;
  const accepted = accepting.accepts.map((Accepted) => Accepted.name).join(' or ');
  throw new OperantError('INVALID_PAYLOAD', `${label} accepts an instance of ${accepted}, but was given ${given}.`);
}
