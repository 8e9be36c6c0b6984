import { openRedisStore } from '@operant/redis';
import type { AddressOption } from '../address.ts';
import { type Driver, driver } from './driver.ts';

/** Takes what the `store` option of `createOperant` takes. */
export function redis(address: AddressOption | undefined): Driver {
  return driver('redis', address, (address, namespace, logger, ifVolatile) =>
    openRedisStore({ address: address.redis, namespace, logger, ifVolatile }),
  );
}
