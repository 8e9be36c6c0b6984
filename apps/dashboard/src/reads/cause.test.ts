import { expect, it } from 'vitest';
import { patternOf } from './cause.ts';

it.each([
  ['Could not charge order 7: gateway timed out', 'Could not charge order 88017: gateway timed out'],
  ['No mailbox for ada@example.com', 'No mailbox for grace.h+x@mail.example.org'],
  ['Job abcdefab-abcd-abcd-abcd-abcdefabcdef is gone', 'Job 0b9e4c1e-7a10-4f6b-9d3e-5a1c2b3d4e5f is gone'],
  ['POST https://a.example/hook?x=1 answered 503', 'POST https://a.example/other answered 503'],
  ["user 'ada' not found", "user 'grace h' not found"],
  ['charge ch_3Nk9 took 1.5s, at 2027-01-03T09:00:00Z', 'charge ch_9ZZa took 200ms, at 2027-02-01T10:30:11Z'],
  ['RequestId: KJHGFDSA', 'RequestId: 4442587F'],
  ['order 404 is locked', 'order 500 is locked'],
  ['Stripe said {"error":"declined","request_id":"abc"}', 'Stripe said {"error":"declined","request_id":"xyz"}'],
])('takes %j and %j for one cause', (one, other) => expect(patternOf(one)).toBe(patternOf(other)));

it.each([
  ['Could not charge order 7: gateway timed out', 'Could not charge order 7: card reported stolen'],
  ['Stripe said {"error":"card_declined"}', 'Stripe said {"error":"rate_limited"}'],
  ['Could not charge order 17: "stolen"', 'Could not charge order 18: "timed out"'],
  ['Upstream failed with 401', 'Upstream failed with 503'],
  ['POST https://crm.test/orders/123 -> 500', 'POST https://crm.test/orders/456 -> 422'],
  ['Upstream error: 401', 'Upstream error: 503'],
  ['connect ECONNREFUSED 127.0.0.1:5432', 'connect ECONNREFUSED 127.0.0.1:6379'],
  ['connect ECONNREFUSED 10.0.0.7:443', 'connect ECONNREFUSED ::1:443'],
  ['getaddrinfo ENOTFOUND mail', 'getaddrinfo ENOTFOUND billing'],
  ['api.stripe.com timed out', 'api.paypal.com timed out'],
  ['POST https://a.example/hook answered 503', 'POST https://b.example/hook answered 503'],
  ['order not_found', 'order already_paid'],
  ['SQLSTATE 23505', 'SQLSTATE 40P01'],
  ['ORA-00001', 'ORA-12541'],
  ['{"code":40001}', '{"code":50013}'],
  ['relation "orders_v2" does not exist', 'relation "s3_files" does not exist'],
  ['SQLSTATE[23505]: violation', 'SQLSTATE[23503]: violation'],
  ['{"error_code": "1001"}', '{"error_code": "1002"}'],
  ['S3 is down', 'EC2 is down'],
  ['It said {"status":404}', 'It said {"status":500}'],
  ['Request failed with status code 404', 'Request failed with status code 500'],
  ['The hook gave 502 Bad Gateway', 'The hook gave 429 Too Many Requests'],
  ["Cannot read properties of undefined (reading 'id')", "Cannot read properties of undefined (reading 'name')"],
  ["It can't be sent, and won't be", "It can't be paid, and won't be"],
  ['No mailbox for ada@example.com: full', 'No mailbox for ada@example.com: unknown'],
])('tells %j from %j', (one, other) => expect(patternOf(one)).not.toBe(patternOf(other)));

it('leaves out the tenant of the operation', () => {
  expect(patternOf('acme-corp is over its quota.', ['acme-corp'])).toBe(
    patternOf('globex is over its quota.', ['globex']),
  );
});
