import fc from 'fast-check';

fc.configureGlobal({ seed: Number(process.env.SEED ?? 20_27), numRuns: 200 });

// A developer's own store must never be touched.
for (const name of Object.keys(process.env)) if (name.startsWith('OPERANT_')) delete process.env[name];
