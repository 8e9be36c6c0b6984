import type { Finding } from './store.ts';

/** A finding that is fine unless there is a fix to give. */
export function finding(
  check: string,
  message: string,
  fix?: string | false,
  level: Finding['level'] = 'warning',
): Finding {
  return fix ? { check, level, message, fix } : { check, level: 'ok', message };
}
