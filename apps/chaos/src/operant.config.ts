import { createOperant } from 'operant';
import { Work } from './workload.ts';

export default createOperant({ operations: [Work], lease: process.env.CHAOS_LEASE });
