import { isPlainObject, isSecret, parseWhere } from '@operant/core';
import { FieldError, inField } from '../errors.ts';
import { mask } from '../masking.ts';

/** Takes `order.no=88017`, or JSON. Someone who types digits cannot know whether a number or a text was stored, so either matches. */
export function parsePayloadCondition(text: string): (payload: unknown) => boolean {
  const [, path, value = ''] = /^([^={]+)=\s*(.*)$/s.exec(text) ?? [];
  if (path === undefined && !text.startsWith('{'))
    throw new FieldError('where', 'Write a field and its value, such as userId=7.');
  const asText = path !== undefined && !/^["[{]/.test(value) ? `${path}=${JSON.stringify(value)}` : text;
  const wanted = inField('where', () => parseWhere('The payload field', asText));
  if (namesSecret(wanted))
    throw new FieldError('where', 'A masked field cannot be searched: the results would give it away.');
  return (payload) => resembles(payload, wanted) && resembles(mask(payload), wanted);
}

function resembles(stored: unknown, wanted: unknown): boolean {
  const value = stored instanceof Set ? [...stored] : stored instanceof Map ? Object.fromEntries(stored) : stored;
  if (typeof wanted === 'object' && wanted !== null) {
    const hasFields = isPlainObject(value) || Array.isArray(value);
    if (hasFields && Object.entries(wanted).every(([key, field]) => resembles(Reflect.get(value, key), field)))
      return true;
    return Array.isArray(value) && value.some((member) => resembles(member, wanted));
  }
  if (Array.isArray(value)) return value.some((member) => !Array.isArray(member) && resembles(member, wanted));
  if (typeof value === 'number' && wanted !== '' && value === Number(wanted ?? Number.NaN)) return true;
  if (value instanceof Date) return value.toJSON() === wanted;
  return value !== undefined && (typeof value !== 'object' || value === null) && String(value) === String(wanted);
}

function namesSecret(fields: unknown): boolean {
  return (
    typeof fields === 'object' &&
    fields !== null &&
    Object.entries(fields).some(([key, value]) => isSecret(key) || namesSecret(value))
  );
}
