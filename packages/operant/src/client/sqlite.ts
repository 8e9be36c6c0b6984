import { openSqliteStore } from '@operant/sql/sqlite';
import { pinSqlite } from '@operant/sql/sqlite/pin';
import type { AddressOption } from '../address.ts';
import { type Driver, driver } from './driver.ts';

/** Takes what the `store` option of `createOperant` takes. */
export function sqlite(address: AddressOption | undefined): Driver {
  return driver(
    'sqlite',
    address,
    ({ path }, namespace, logger) => openSqliteStore(path, namespace, logger),
    pinSqlite,
  );
}
