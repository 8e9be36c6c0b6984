import { createOperant } from 'operant';
import { operations } from './workload.ts';

export default createOperant({
  acceptDataLoss: true,
  ...JSON.parse(process.env.CHAOS_ADDRESSES as string),
  operations,
  lease: process.env.CHAOS_LEASE,
});
