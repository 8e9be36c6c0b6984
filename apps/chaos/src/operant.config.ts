import { createOperant } from 'operant';
import { operations } from './workload.ts';

export default createOperant({ operations, lease: process.env.CHAOS_LEASE });
