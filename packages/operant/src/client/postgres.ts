import { openPostgresStore } from '@operant/sql/postgres';
import { pinPostgres } from '@operant/sql/postgres/pin';
import type { AddressOption } from '../address.ts';
import { type Driver, driver } from './driver.ts';

/** Takes what the `store` option of `createOperant` takes. */
export function postgres(address: AddressOption | undefined): Driver {
  return driver(
    'postgres',
    address,
    ({ url }, namespace, logger) => openPostgresStore(url, namespace, logger),
    pinPostgres,
  );
}
