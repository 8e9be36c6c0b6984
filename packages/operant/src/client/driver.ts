import { type Logger, OperantError, type PinTransaction, type Store } from '@operant/core';
import type { IfVolatile } from '@operant/redis';
import { type Address, type AddressOption, describeAddress, parseAddress } from '../address.ts';

/** A store's address, together with the code that opens it. */
export interface Driver {
  readonly kind: Address['kind'];
  readonly location: string;
  open(namespace: string, logger: Logger, ifVolatile: IfVolatile): Promise<never>;
  readonly pinTransaction?: PinTransaction | undefined;
}

export function driver<Kind extends Address['kind']>(
  kind: Kind,
  option: AddressOption | undefined,
  open: (
    address: Extract<Address, { kind: Kind }>,
    namespace: string,
    logger: Logger,
    ifVolatile: IfVolatile,
  ) => Promise<Store>,
  pinTransaction?: PinTransaction,
): Driver {
  if (kind === 'sqlite' && typeof option === 'string' && /^[^:]+$/.test(option.trim()))
    throw new OperantError('INVALID_CONFIG', "sqlite() takes an address. Put sqlite: before the file's path.");
  const address = parseAddress(`The address of ${kind}()`, option);
  if (address?.kind !== kind)
    throw new OperantError(
      'INVALID_CONFIG',
      `${kind}() needs the address of a ${kind} store, but was given ${address ? `one of a ${address.kind} store` : 'none'}.`,
    );
  // The store's contract is not public, so the type says nothing of what opens.
  const openIt = (namespace: string, logger: Logger, ifVolatile: IfVolatile): Promise<never> =>
    open(address as Extract<Address, { kind: Kind }>, namespace, logger, ifVolatile) as Promise<never>;
  return { kind, location: describeAddress(address), open: openIt, pinTransaction };
}
